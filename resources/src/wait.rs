//! Wait conditions: tasks that wait for signals from the outside.
