# Fashion-MNIST (Zalando Research, MIT licence) to 94%. Validation is on its test set.
model:
  name: convnet
data:
  name: fashion-mnist
augment:
  flip: true
  shift: 1
train:
  epochs: 12
  batch_size: 512
  lr: 0.3
  warmup: 0.2
  warmup_start: 0.067
  decay: linear
  weight_decay: 5e-4
