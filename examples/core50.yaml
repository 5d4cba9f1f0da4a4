# Hayes and Kanan 2020: ten categories from video, in four orderings, with no base initialisation.
# Needs <data root>/core50_128x128/.
name: CORe50 as a stream
data: core50
settings:
  backbone: timm:resnet18.a1_in1k
  eval_every: 1200
methods:
  slda: {sweep: &orderings {ordering: [iid, class-iid, instance, class-instance]}}
  slda-plastic: {head: slda, covariance: plastic, epsilon: 1e-4, sweep: *orderings}
  ncm: {sweep: *orderings}
  sqda: {sweep: *orderings}
  exstream: {sweep: *orderings}
  finetune: {head: finetune, sweep: *orderings}
  offline: {head: offline, sweep: *orderings}
  finetune-all: {head: finetune, layers: all, sweep: *orderings}
