# Wu et al. 2018, Tables 1 and 6. The publisher withdrew this set, so cilkit has no downloader.
# It runs on any faces in <data root>/ms-celeb-1m-base/{train,test}/<person>/, or give --data.
name: MS-Celeb-1M-Base, two halves
data: ms-celeb-1m-base
class_order: 1993
parts: 2
preset: paper
settings:
  backbone: resnet34
  memory: 100000  # the paper gives no number
sample: {theta: 0.3, top_k: 10}
methods:
  finetune:
  lwf:
  wu-gan: {method: wu, replay: gan, replay_labels: true, gan: {lipschitz: penalty}}
  icarl:
  wu:
  offline:
