# Speech: which of nine speakers said the vowels? A time-delay layer applies one set of weights
# to every window of five frames, and averages over time, so utterances may have any length.
# The Japanese Vowels are not shipped: docs/results.md describes the table.
#   nnlab train configs/vowels.yaml data.path=japanese_vowels.csv
repeats: 10
dtype: float32
data:
  kind: table
  path: japanese_vowels.csv
  target: speaker
  sequence: utterance  # rows that share a value are the frames of one pattern
  split: split
architecture:
  - {unit: time_delay, size: 64, window: 5, activation: relu, pool: mean}
  - {unit: sum, activation: softmax}
hyperparameters: {gamma: 0.01}
training: {epochs: 100}
