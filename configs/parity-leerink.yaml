# Leerink, Giles, Horne and Jabri (NIPS 7): one product unit learns parity by pattern updates.
# They solved 6, 8 and 10 bits in 10, 8 and 6 runs of 10.
#   nnlab sweep configs/parity-leerink.yaml
repeats: 100
data: {kind: parity, bits: 6, targets: [-1, 1]}
architecture:
  - {unit: product}
optimizer: gradient_descent
hyperparameters: {eta: 0.01, alpha: 0}
init: {kind: uniform, range: 2}
training: {epochs: 1000, update: pattern}
sweep:
  refit: false
  grid:
    data.bits: [6, 8, 10]
