#!/bin/sh
# Stands in for the call that ends the workers. It gets the variables that the launch had.
echo "stopping $COUNT workers"
