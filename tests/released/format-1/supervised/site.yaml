parameters: {round: 1}
