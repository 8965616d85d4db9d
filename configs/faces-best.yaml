# The best face network that cross-validation found: eight filters, shared across the image.
# The images are downloaded once; or give data.path=DIR, or data.kind=drawn_faces for none.
#   nnlab train configs/faces-best.yaml
#   nnlab train configs/faces-best.yaml data.target=eyes    or person
repeats: 10
dtype: float32
data:
  kind: faces
  target: pose
  merge_validation: true  # the settings are final, so it trains on those images too
architecture:
  - {unit: conv, size: 8, window: 5, activation: relu, pool: 2}
  - {unit: sum, activation: softmax}
optimizer: lbfgs
hyperparameters: {gamma: 0.1}
training: {epochs: 100}
