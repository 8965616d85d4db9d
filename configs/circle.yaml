# Circle: the output is on for points inside a circle, where x² + y² is small.
# Two product units could learn x² and y², where two summing units can only draw two lines.
# A radial unit is a circle already.
#   nnlab train configs/circle.yaml, then nnlab report RUN --html page.html for the surface
#   nnlab sweep configs/circle.yaml    compares the units
repeats: 10
data: {kind: circle, patterns: 500}
architecture:
  - {unit: product, size: 4}
  - {unit: sum, activation: sigmoid}
error: cross_entropy
optimizer: lbfgs
training:
  epochs: 400
  stop: never
  restart: {every: 50, improvement: 0.1}  # few units often stall; the best attempt is kept
sweep:
  metric: accuracy
  refit: false
  grid:
    architecture.0:
      - {unit: product, size: 2}
      - {unit: product, size: 4}
      - {unit: sigma_pi, size: 2}  # x, y and xy, but no squares
      - {unit: sum, size: 2}
      - {unit: sum, size: 4}
      - {unit: radial, size: 1}
