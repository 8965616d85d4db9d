# Parity of ten bits, with one product unit in all: 11 weights for 1,024 patterns.
# Most starts lie on a plateau, so a network that is still unsolved is restarted.
#   nnlab train configs/parity-10.yaml
repeats: 100
data: {kind: parity, bits: 10, targets: [-1, 1]}
architecture:
  - {unit: product}
optimizer: conjugate_gradient
training:
  epochs: 2000
  restart: {every: 20, improvement: 0.1}
