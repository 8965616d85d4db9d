# Two interlocking spirals, which no simple boundary separates. The test patterns lie between the
# training patterns. Press Play on the page to watch the decision surface form.
#   nnlab train configs/spirals.yaml --html spirals.html
data: {kind: spirals}
architecture:
  - {unit: sum, size: 20, activation: tanh}
  - {unit: sum, size: 20, activation: tanh}
  - {unit: sum, activation: sigmoid}
error: cross_entropy
optimizer: adam
hyperparameters: {eta: 0.01, gamma: 0.02}
training: {epochs: 3000, stop: never, history: true}
