# Which way is the person facing: left, right, straight or up? From 32x30 photographs.
# The CMU Face Images are downloaded once; or give their directory as data.path=DIR.
#   nnlab train configs/faces.yaml
#   nnlab sweep configs/faces.yaml    chooses γ by cross-validation
repeats: 5
dtype: float32
data: {kind: faces, target: pose}  # hold_out_people: true tests on unseen people
architecture:
  - {unit: sum, size: 16, activation: relu}
  - {unit: sum, activation: softmax}
hyperparameters: {gamma: 0.3}
training: {epochs: 60}
