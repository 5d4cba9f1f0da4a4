# The CORe50 protocol on ETH-80 (Leibe and Schiele 2003), where an object's 41 views are a clip.
# Needs <data root>/eth80/{train,test}.csv, with the columns path, label, instance and frame.
name: ETH-80 as a stream
data: eth80
settings:
  backbone: timm:resnet18.a1_in1k
  image_size: 128
  eval_every: 287  # one category's images
methods:
  slda: {shrinkage: oas, sweep: &orderings {ordering: [iid, class-iid, instance, class-instance]}}
  slda-plastic: {head: slda, covariance: plastic, epsilon: 1e-4, sweep: *orderings}
  ncm: {sweep: *orderings}
  sqda: {sweep: *orderings}
  exstream: {sweep: *orderings}
  finetune: {head: finetune, sweep: *orderings}
  offline: {head: offline, sweep: *orderings}
  finetune-all: {head: finetune, layers: all, sweep: *orderings}
