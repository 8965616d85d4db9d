# With 400 noisy loans and 225 weights, a network learns the noise. The penalty γ Σ w²
# stops that: too small a γ still overfits, and too large a one underfits.
#   nnlab sweep configs/weight-decay.yaml    chooses γ by cross-validation
repeats: 5
data:
  kind: table
  path: ../datasets/loans.csv
  target: repaid
  validation: 0
  test: 0.8  # leaves 400 loans to learn from
architecture:
  - {unit: sum, size: 16, activation: tanh}
  - {unit: sum}
training: {epochs: 200}
sweep:
  grid:
    gamma: [0.01, 0.1, 0.3, 1, 3, 10, 30]
