# Your own images, from scratch. With fewer than some thousands, finetune.yaml does far better.
#   ./kindling train configs/folder.yaml data.root=PATH
model:
  name: convnet
data:
  name: folder
  size: 64
augment:
  flip: true
  min_area: 0.5
train:
  epochs: 30
  batch_size: 64
  lr: 0.05
