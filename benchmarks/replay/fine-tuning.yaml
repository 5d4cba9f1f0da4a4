# LwF's λ under the default recipe for a pretrained network. Run it with `cilkit run`.
name: Flowers-102, 51 + 51, validation images
data: flowers102
class_order: 1993
split: val
parts: 2
settings: {backbone: "timm:resnet18.a1_in1k", image_size: 112}
methods:
  lwf: {sweep: {lambda: [0.5, 0.75, 0.9]}}
