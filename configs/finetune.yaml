# Your own images, on top of a ResNet-18 that was trained on ImageNet.
#   ./kindling train configs/finetune.yaml data.root=PATH
# Only a new last layer is trained, which does best on hundreds of everyday photos. With thousands,
# or with images unlike ImageNet's, also try training all layers:
#   model.freeze_backbone=false train.optimizer=adamw train.lr=5e-4 train.weight_decay=0.05
model:
  name: resnet18
  weights: hf:timm/resnet18.a1_in1k
  freeze_backbone: true
data:
  name: folder
  size: 320  # These weights see small things better than at their own 224.
augment:
  flip: true
  min_area: 0.7
train:
  epochs: 10
  batch_size: 32
  lr: 0.2
