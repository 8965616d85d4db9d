# XOR: no straight line separates the classes, so the network needs hidden units.
#   nnlab train configs/xor.yaml --html xor.html
#   nnlab trace configs/xor.yaml    shows the first updates with numbers
#   nnlab train configs/xor.yaml architecture=[sigmoid]    fails without the hidden layer
repeats: 10  # two hidden units are the minimum, so some networks end in a local minimum
data:
  kind: patterns
  x: [[0, 0], [0, 1], [1, 0], [1, 1]]
  t: [0, 1, 1, 0]
architecture:
  - {unit: sum, size: 2, activation: sigmoid}
  - {unit: sum, activation: sigmoid}
error: cross_entropy
optimizer: gradient_descent
hyperparameters: {eta: 0.3, alpha: 0.9}
training:
  epochs: 1000
  margin: 0.4  # solved once every output is within 0.1 of its target
  history: true  # closely spaced snapshots, for a smooth replay
