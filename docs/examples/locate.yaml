# Finds a dot in an image, with the model, the data set and the task of this folder.
model:
  name: mlp
data:
  name: dots
task:
  name: locate
train:
  epochs: 10
  optimizer: adamw
  lr: 3e-3
