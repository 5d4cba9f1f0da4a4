# The paper's network, optimiser, θ and K, with a tenth of its epochs at half of its side. Smaller
# batches bring the number of updates nearer to the paper's.
name: Flowers-102, 51 + 51
data: flowers102
class_order: 1993
split: test
parts: 2
preset: paper
settings: {image_size: 112, epochs: 9, batch_size: 64, memory: 255}
gan: {lipschitz: r1, steps: 3000, width: 32, batch_size: 32}
sample: {draws: 30000}
methods:
  finetune:
  lwf: {sweep: {lambda: [0.5, 0.9]}}
  wu-gan: {method: wu, replay: gan, sweep: {lambda: [0.5, 0.9]}}
  wu:
