# Tangent propagation (Simard and others, NIPS 4): a digit stays the same when it is shifted,
# rotated or scaled a little, so μ penalizes the outputs' slopes in those directions.
#   nnlab train configs/tangent-prop.yaml, and again with mu=0
#   nnlab sweep configs/tangent-prop.yaml    by training-set size
# For real digits, add data.kind=arrays data.path=FILE.npz
repeats: 5
dtype: float32
data:
  kind: drawn_digits
  train_size: 100
  blur: 1  # a smooth image has a tangent that holds for a pixel or more
  tangents: [shift, rotate, scale]
  smoothing: 0
architecture:
  - {unit: conv, size: 8, window: 5, stride: 2, activation: relu, pool: 2}
  - {unit: sum, activation: linear}  # a softmax would flatten its slopes just by saturating
hyperparameters: {mu: 0.3, gamma: 3}
training: {epochs: 150, stop: never}
sweep:
  metric: accuracy
  refit: false
  grid:
    data.train_size: [20, 100, 320]
    mu: [0, 0.3]
