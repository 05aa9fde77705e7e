# Your own images, starting from a ResNet-18 that was trained on ImageNet.
#   ./kindling train configs/finetune.yaml data.root=PATH
model:
  name: resnet18
  weights: hf:timm/resnet18.a1_in1k
data:
  name: folder
augment:
  flip: true
  min_area: 0.4
train:
  epochs: 10
  batch_size: 32
  optimizer: adamw
  lr: 5e-4
  weight_decay: 0.05
