# The papers' own figures, in percent, with the protocol and the settings that each belongs to.
# The first row whose `when` fits an entry applies. A list has one figure a step.
- data: cifar100
  steps: [50, 50]
  network: &cifar ResNet-32, 70 epochs a step
  rows:
    - {when: {method: finetune}, source: "Wu et al. 2018, Table 6", top1: 39.50}
    - {when: {method: lwf}, source: "Wu et al. 2018, Table 6", top1: 52.50}
    - {when: {method: offline}, source: "Wu et al. 2018, Table 5", top1: 69.09}
    - {when: {method: icarl, memory: 2000}, source: "Wu et al. 2018, Table 1", top1: 61.32}
    - {when: {method: icarl, memory: all}, source: "Wu et al. 2018, Table 5", top1: 66.87}
    - {when: {method: wu, memory: all}, source: "Wu et al. 2018, Table 5", top1: 70.04}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [0]}, source: &table8 "Wu et al. 2018, Table 8", top1: 53.52}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [0.1]}, source: *table8, top1: 55.46}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [0.3]}, source: *table8, top1: 57.14}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [0.5]}, source: *table8, top1: 56.60}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [0.7]}, source: *table8, top1: 55.76}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [0.9]}, source: *table8, top1: 50.55}
    - {when: {method: wu, memory: 2000, beta: 1, lambda: [1]}, source: *table8, top1: 37.03}
    - when: {method: wu, memory: 2000, selection: random, beta: null, lambda: []}
      source: Wu et al. 2018, Table 7
      top1: 63.61
    - when: {method: wu, memory: 2000, replay: null, beta: null, lambda: []}
      source: Wu et al. 2018, Tables 1 and 9
      top1: [75.22, 63.39]
      test_by_beta: [35.94, 35.94, 36.11, 38.36, 44.83, 52.86, 60.00, 63.39, 63.19, 60.64, 56.67]
    - when: {method: wu, memory: 0, replay: gan, replay_labels: true, beta: null, lambda: []}
      source: Wu et al. 2018, Tables 6 and 9
      top1: [75.22, 54.90]
      test_by_beta: [37.40, 37.42, 38.48, 41.30, 45.74, 50.42, 54.72, 56.28, 54.90, 51.66, 47.20]
- data: cifar100
  steps: [20, 20, 20, 20, 20]
  network: *cifar
  rows:
    - when: &icarl {method: icarl, memory: 2000}
      source: Wu et al. 2018, Table 2
      top1: [81.33, 72.19, 65.21, 59.43, 54.38]
    - when: &wu {method: wu, memory: 2000, replay: null, beta: null, lambda: []}
      source: Wu et al. 2018, Table 2
      top1: [81.55, 74.45, 67.82, 61.86, 56.53]
- data: cifar100
  steps: [10, 10, 10, 10, 10, 10, 10, 10, 10, 10]
  network: *cifar
  rows:
    - when: *icarl
      source: Wu et al. 2018, Table 3
      top1: [86.17, 78.60, 73.60, 67.06, 63.99, 59.58, 56.80, 53.76, 51.22, 49.23]
    - when: *wu
      source: Wu et al. 2018, Table 3
      top1: [90.09, 80.05, 74.87, 68.70, 65.06, 61.70, 59.13, 56.03, 53.16, 51.38]
- data: cifar100
  steps: [5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5]
  network: *cifar
  rows:
    - when: *icarl
      source: Wu et al. 2018, Table 4
      top1: [87.80, 82.50, 78.06, 74.21, 70.96, 66.68, 64.16, 62.18, 61.14, 59.75,
             58.09, 56.58, 54.73, 52.62, 51.62, 50.28, 48.75, 47.00, 45.77, 44.36]
    - when: *wu
      source: Wu et al. 2018, Table 4
      top1: [95.80, 90.30, 81.07, 75.95, 73.68, 71.80, 68.12, 65.45, 62.89, 61.90,
             59.37, 57.27, 56.30, 55.92, 54.04, 52.63, 49.75, 49.68, 48.16, 46.91]
- data: flowers102
  steps: [51, 51]
  network: ResNet-18 with ImageNet weights, 90 epochs a step
  rows:
    - {when: {method: finetune}, source: &table6 "Wu et al. 2018, Table 6", top1: 49.12}
    - {when: {method: lwf}, source: *table6, top1: 74.61}
    - {when: {method: offline}, source: *table6, top1: 97.50}
    - {when: {method: icarl, memory: 255}, source: "Wu et al. 2018, Table 1", top1: 93.01}
    - {when: {method: wu, memory: 255, replay: null, beta: null}, source: *table6, top1: 94.02}
    - {when: {method: wu, memory: 0, replay: gan, replay_labels: true, beta: null}, source: *table6, top1: 90.00}
- data: ms-celeb-1m-base
  steps: [10000, 10000]
  network: ResNet-34, 90 epochs a step
  rows:
    - {when: {method: finetune}, source: *table6, top1: 49.01}
    - {when: {method: lwf}, source: *table6, top1: 98.48}
    - {when: {method: offline}, source: *table6, top1: 99.33}
    - {when: {method: icarl}, source: "Wu et al. 2018, Table 1", top1: 93.41}
    - {when: {method: wu, replay: null, beta: null}, source: *table6, top1: 99.03}
    - {when: {method: wu, memory: 0, replay: gan, replay_labels: true, beta: null}, source: *table6, top1: 98.91}
- data: imagenet
  steps: [100, 100, 100, 100, 100, 100, 100, 100, 100, 100]
  network: ResNet-18 trained on the first 100 classes, then one pass
  rows:
    - {when: {head: slda, covariance: fixed}, source: Hayes and Kanan 2020, omega_all_top5: 74.8}
    - {when: {head: slda, covariance: plastic}, source: Hayes and Kanan 2020, omega_all_top5: 75.2}
