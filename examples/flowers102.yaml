# Wu et al. 2018, Tables 1 and 6, on a ResNet-18 with ImageNet weights.
name: Flowers-102, 51 + 51 classes
data: flowers102
class_order: 1993
parts: 2
settings:
  backbone: timm:resnet18.a1_in1k
  memory: 255
sample: {theta: 0.3, top_k: 60}
methods:
  finetune:
  lwf:
  wu-gan: {method: wu, replay: gan, replay_labels: true, gan: {lipschitz: penalty}}
  icarl:
  wu:
  offline:
