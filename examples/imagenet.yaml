# Hayes and Kanan 2020: a ResNet-18 learns the first 100 classes, and the rest stream past it.
# Needs <data root>/imagenet/{train,val}/<synset>/. The paper's Ω_all is on top-5.
name: ImageNet, 100 classes a step
data: imagenet
class_order: 1993
parts: 10
preset: paper
settings:
  backbone: resnet18
  memory: 20000
methods:
  slda:
    epsilon: 1e-4
    sweep:
      covariance: [fixed, plastic]
  exstream:
  streaming-finetune:
    head: finetune
    sweep:
      layers: [output, all]
  icarl:
  end-to-end:
  offline:  # all layers; the first offline entry is the denominator of Ω_all
  offline-output: {head: offline}
