# Coloured shapes that OpenCV draws: nothing to download, and seconds on any machine.
model:
  name: convnet
  width: 16
data:
  name: shapes
  count: 4096
augment:
  flip: true
  shift: 2
train:
  epochs: 3
  batch_size: 64
  lr: 0.05
