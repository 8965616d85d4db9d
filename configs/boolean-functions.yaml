# How many of the 256 Boolean functions of three inputs can one unit learn?
# Network n learns function n. Leerink and others found 208 for a product unit, 104 for a sum.
#   nnlab sweep configs/boolean-functions.yaml
repeats: 256
data: {kind: boolean_functions, bits: 3, targets: [-1, 1]}
architecture:
  - {unit: product}
optimizer: conjugate_gradient
training:
  epochs: 600
  margin: 0.01  # so that an output which is 0 but for rounding is not counted as right
  restart: {every: 40, improvement: 1}
sweep:
  refit: false
  grid:
    architecture.0: [{unit: product}, {unit: sum, activation: tanh}]
