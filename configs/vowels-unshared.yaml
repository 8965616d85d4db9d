# The task of vowels.yaml without shared weights. Each utterance is stretched to twelve frames,
# and each frame has weights of its own. That suits speech whose start and end are known.
#   nnlab train configs/vowels-unshared.yaml data.path=japanese_vowels.csv
repeats: 10
dtype: float32
data:
  kind: table
  path: japanese_vowels.csv
  target: speaker
  sequence: utterance
  frames: 12
  split: split
architecture:
  - {unit: sum, size: 128, activation: relu}
  - {unit: sum, activation: softmax}
hyperparameters: {gamma: 0.01}
training: {epochs: 100}
