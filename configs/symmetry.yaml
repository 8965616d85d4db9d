# Symmetry: the output is on when one half of the inputs mirrors the other.
#   nnlab train configs/symmetry.yaml
#   nnlab sweep configs/symmetry.yaml    compares product, sigma-pi and summing units
repeats: 100
data: {kind: symmetry, bits: 6}
architecture:
  - {unit: product, size: 4}
  - {unit: sum, activation: sigmoid}
error: cross_entropy
optimizer: conjugate_gradient
training: {epochs: 500}
sweep:
  refit: false
  grid:
    architecture.0.unit: [product, sigma_pi, sum]
