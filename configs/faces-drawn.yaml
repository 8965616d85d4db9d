# The pose task on generated faces, which need no download. They are easier than photographs.
#   nnlab train configs/faces-drawn.yaml
#   nnlab report RUN --html page.html    shows the hidden units' weights as images
repeats: 5
dtype: float32
data: {kind: drawn_faces, target: pose}  # or eyes, for sunglasses
architecture:
  - {unit: sum, size: 8, activation: tanh}
  - {unit: sum, activation: softmax}
hyperparameters: {gamma: 0.3}
training: {epochs: 60}
