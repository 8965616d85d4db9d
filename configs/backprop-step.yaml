# One step of backpropagation with every number shown, to check against a step worked by hand.
#   nnlab trace configs/backprop-step.yaml
#   nnlab trace configs/backprop-step.yaml gamma=0.01    adds weight decay
#   nnlab trace configs/backprop-step.yaml architecture.0.unit=product
#   nnlab trace configs/backprop-step.yaml --format latex
data:
  kind: patterns
  x: [[1, 0.5], [-1, 2]]
  t: [1, 0]
architecture:
  - {unit: sum, size: 2}  # sigmoid, by default
  - {unit: sum, activation: sigmoid}
error: squared
init:
  kind: values
  layers:  # a row of weights for each unit
    - {weights: [[0.4, -0.2], [-0.6, 0.8]], bias: [0.1, 0.2]}
    - {weights: [[0.5, -1.0]], bias: [0.3]}
optimizer: gradient_descent
hyperparameters: {eta: 0.5, alpha: 0.9}  # momentum first acts in the second update
training: {epochs: 100, update: pattern, shuffle: false}
