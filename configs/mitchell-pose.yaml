# Mitchell, Machine Learning (1997), section 4.7: three hidden units learn pose, to 90%.
# The images are downloaded once; or give data.path=DIR, or data.kind=drawn_faces for none.
# docs/results.md shows how to use his own splits.
#   nnlab train configs/mitchell-pose.yaml
repeats: 10
dtype: float32
data:
  kind: faces
  target: pose
  scale: none  # gray levels from 0 to 1
  targets: [0.1, 0.9]  # which a sigmoid can reach
architecture:
  - {unit: sum, size: 3, activation: sigmoid}
  - {unit: sum, activation: sigmoid}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.3, alpha: 0.3}
init: {kind: uniform, range: 0.05}
training: {epochs: 100, update: pattern, patience: 100}  # the best epoch on validation is kept
