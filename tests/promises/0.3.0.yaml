# What cilkit 0.3.0 promises. record.py wrote this.
commands:
  cilkit:
    --version: {kind: switch, optional: true, default: false}
    --install-completion: {kind: switch, optional: true, default: false}
    --show-completion: {kind: switch, optional: true, default: false}
  learn:
    --data: {kind: value, optional: true, default: null}
    --model: {kind: value, optional: true, default: null}
    --describe:
      kind: repeatable
      optional: true
      default: []
    --describe-file: {kind: value, optional: true, default: null}
    --backbone: {kind: value, optional: true, default: null}
    --history: {kind: switch, optional: true, default: false}
    --no-history: {kind: switch, optional: true, default: false}
    --unlabelled: {kind: value, optional: true, default: null}
    --balance: {kind: value, optional: true, default: null}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --image-size: {kind: value, optional: true, default: null}
    --fit: {kind: value, optional: true, default: null}
    --pixel-range: {kind: value, optional: true, default: null}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --feature-cache: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  import:
    argument 1: {kind: value}
    --weights: {kind: value, optional: true, default: null}
    --names: {kind: value, optional: true, default: null}
    --data: {kind: value, optional: true, default: null}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --image-size: {kind: value, optional: true, default: null}
    --resize: {kind: value, optional: true, default: null}
    --fit: {kind: value, optional: true, default: null}
    --interpolation: {kind: value, optional: true, default: null}
    --mean: {kind: value, optional: true, default: null}
    --std: {kind: value, optional: true, default: null}
    --pixel-range: {kind: value, optional: true, default: null}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --feature-cache: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  predict:
    argument 1: {kind: repeatable}
    --model: {kind: value}
    --skip-bad: {kind: switch, optional: true, default: false}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --feature-cache: {kind: value, optional: true, default: null}
    --top: {kind: value, optional: true, default: 5}
    --reject: {kind: switch, optional: true, default: false}
    --threshold: {kind: value, optional: true, default: null}
    --csv: {kind: value, optional: true, default: null}
    --sort-into: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --json: {kind: switch, optional: true, default: false}
  serve:
    --model: {kind: value}
    --inbox: {kind: value, optional: true, default: null}
    --out: {kind: value, optional: true, default: null}
    --host: {kind: value, optional: true, default: 127.0.0.1}
    --port: {kind: value, optional: true, default: 8000}
    --token: {kind: value, optional: true, default: null}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --feature-cache: {kind: value, optional: true, default: null}
  eval:
    --model: {kind: value}
    --data: {kind: value}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --feature-cache: {kind: value, optional: true, default: null}
    --split: {kind: value, optional: true, default: null}
    --baseline: {kind: value, optional: true, default: null}
    --min-top1: {kind: value, optional: true, default: null}
    --max-class-drop: {kind: value, optional: true, default: null}
    --report: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  history:
    --model: {kind: value}
    --seal: {kind: switch, optional: true, default: false}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --json: {kind: switch, optional: true, default: false}
  undo:
    --model: {kind: value}
    --step: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --as: {kind: value, optional: true, default: null}
    --data: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --feature-cache: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  classes:
    --model: {kind: value}
    --rename:
      kind: repeatable
      optional: true
      default: []
    --remove:
      kind: repeatable
      optional: true
      default: []
    --join:
      kind: repeatable
      optional: true
      default: []
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --json: {kind: switch, optional: true, default: false}
  inspect:
    argument 1: {kind: value}
    --json: {kind: switch, optional: true, default: false}
  slda-stream:
    --data: {kind: value}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --model: {kind: value, optional: true, default: null}
    --head: {kind: value, optional: true, default: null}
    --backbone: {kind: value, optional: true, default: null}
    --image-size: {kind: value, optional: true, default: null}
    --fit: {kind: value, optional: true, default: null}
    --pixel-range: {kind: value, optional: true, default: null}
    --calibration: {kind: value, optional: true, default: null}
    --ordering: {kind: value, optional: true, default: null}
    --base-classes: {kind: value, optional: true, default: null}
    --eval-every: {kind: value, optional: true, default: null}
    --covariance: {kind: value, optional: true, default: null}
    --epsilon: {kind: value, optional: true, default: null}
    --shrinkage: {kind: value, optional: true, default: null}
    --prototypes: {kind: value, optional: true, default: null}
    --lr: {kind: value, optional: true, default: null}
    --layers: {kind: value, optional: true, default: null}
    --config: {kind: value, optional: true, default: null}
    --eval-data: {kind: value, optional: true, default: null}
    --preset: {kind: value, optional: true, default: fast}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --feature-cache: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  train-base:
    --data: {kind: value}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --backbone: {kind: value, optional: true, default: null}
    --image-size: {kind: value, optional: true, default: null}
    --fit: {kind: value, optional: true, default: null}
    --pixel-range: {kind: value, optional: true, default: null}
    --loss: {kind: value, optional: true, default: null}
    --epochs: {kind: value, optional: true, default: null}
    --batch-size: {kind: value, optional: true, default: null}
    --lr: {kind: value, optional: true, default: null}
    --memory: {kind: value, optional: true, default: null}
    --selection: {kind: value, optional: true, default: null}
    --calibration: {kind: value, optional: true, default: null}
    --preset: {kind: value, optional: true, default: fast}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --config: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  increment:
    --model: {kind: value}
    --data: {kind: value}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --lambda: {kind: value, optional: true, default: null}
    --temperature: {kind: value, optional: true, default: null}
    --epochs: {kind: value, optional: true, default: null}
    --batch-size: {kind: value, optional: true, default: null}
    --lr: {kind: value, optional: true, default: null}
    --memory: {kind: value, optional: true, default: null}
    --selection: {kind: value, optional: true, default: null}
    --calibration: {kind: value, optional: true, default: null}
    --preset: {kind: value, optional: true, default: fast}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --method: {kind: value, optional: true, default: null}
    --replay:
      kind: repeatable
      optional: true
      default: []
    --config: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  calibrate-beta:
    --model: {kind: value}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --beta: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  keep-exemplars:
    --model: {kind: value}
    --data: {kind: value}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --memory: {kind: value}
    --selection: {kind: value, optional: true, default: null}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --json: {kind: switch, optional: true, default: false}
  train-gan:
    --data: {kind: value}
    --classes: {kind: value, optional: true, default: null}
    --class:
      kind: repeatable
      optional: true
      default: []
    --class-order: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --image-size: {kind: value, optional: true, default: null}
    --fit: {kind: value, optional: true, default: null}
    --pixel-range: {kind: value, optional: true, default: null}
    --steps: {kind: value, optional: true, default: null}
    --epochs: {kind: value, optional: true, default: null}
    --batch-size: {kind: value, optional: true, default: null}
    --lipschitz: {kind: value, optional: true, default: null}
    --lr: {kind: value, optional: true, default: null}
    --preset: {kind: value, optional: true, default: fast}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --guide: {kind: value, optional: true, default: null}
    --config: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  sample:
    --gan: {kind: repeatable}
    --model: {kind: value}
    --theta: {kind: value, optional: true, default: null}
    --top-k: {kind: value, optional: true, default: null}
    --validation: {kind: value, optional: true, default: null}
    --draws: {kind: value, optional: true, default: null}
    --strict: {kind: switch, optional: true, default: false}
    --preset: {kind: value, optional: true, default: fast}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
    --resume: {kind: switch, optional: true, default: false}
    --checkpoint-every: {kind: value, optional: true, default: 30}
    --config: {kind: value, optional: true, default: null}
    --json: {kind: switch, optional: true, default: false}
  export:
    --model: {kind: value}
    --out: {kind: value, optional: true, default: null}
    --format: {kind: value, optional: true, default: onnx}
    --precision: {kind: value, optional: true, default: fp32}
    --resize-inside: {kind: switch, optional: true, default: false}
    --data: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --json: {kind: switch, optional: true, default: false}
  merge:
    argument 1: {kind: repeatable}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --json: {kind: switch, optional: true, default: false}
  audit:
    argument 1: {kind: value}
    --data: {kind: value, optional: true, default: null}
    --unseen: {kind: value, optional: true, default: null}
    --draws: {kind: value, optional: true, default: 1000}
    --per-class: {kind: value, optional: true, default: null}
    --holdout: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --seed: {kind: value, optional: true, default: 0}
    --json: {kind: switch, optional: true, default: false}
  run:
    argument 1: {kind: value}
    --out: {kind: value, optional: true, default: null}
    --only:
      kind: repeatable
      optional: true
      default: []
    --dry-run: {kind: switch, optional: true, default: false}
    --preset: {kind: value, optional: true, default: null}
    --seed:
      kind: repeatable
      optional: true
      default: []
    --data: {kind: value, optional: true, default: null}
    --per-class: {kind: value, optional: true, default: null}
    --data-root: {kind: value, optional: true, default: null}
    --skip-bad: {kind: switch, optional: true, default: false}
    --label-from: {kind: value, optional: true, default: null}
    --path-column: {kind: value, optional: true, default: null}
    --label-column: {kind: value, optional: true, default: null}
    --config: {kind: value, optional: true, default: null}
    --device: {kind: value, optional: true, default: auto}
    --precision: {kind: value, optional: true, default: auto}
  report:
    argument 1: {kind: value}
    --out: {kind: value, optional: true, default: null}
    --force: {kind: switch, optional: true, default: false}
    --real-images: {kind: switch, optional: true, default: false}
    --data-root: {kind: value, optional: true, default: null}
python api:
  Candidate:
    label: {field: 1}
    confidence: {field: 2}
  DivergedError: {is an exception: true}
  Embeddings: {}
  ExportError: {is an exception: true}
  InputError: {is an exception: true}
  Model:
    can_learn: {is a property: true}
    classes: {is a property: true}
    counts: {is a property: true}
    embed:
      images: {position: 1}
    end_step:
      source: {position: 1, optional: true, default: live}
    forget:
      images: {position: 1}
      labels: {position: 2}
    group:
      images: {position: 1}
    health: {}
    history: {}
    learn:
      images: {position: 1}
      labels: {position: 2}
    learnt_as:
      images: {position: 1}
    predict:
      images: {position: 1}
      top: {optional: true, default: 5}
      reject: {optional: true, default: false}
      threshold: {optional: true, default: null}
      skip_bad: {optional: true, default: false}
    save:
      out: {position: 1}
      force: {optional: true, default: false}
      source: {optional: true, default: live}
    undo:
      step: {position: 1}
  Prediction:
    path: {field: 1}
    label: {field: 2}
    confidence: {field: 3}
    top: {field: 4}
    familiarity: {field: 5}
    rejected: {field: 6}
  calibrate_beta:
    model: {position: 1}
    beta: {optional: true, default: null}
    out: {optional: true, default: null}
    force: {optional: true, default: false}
  edit_classes:
    model: {position: 1}
    rename: {optional: true, default: null}
    remove:
      optional: true
      default: []
    join: {optional: true, default: null}
    out: {optional: true, default: null}
    force: {optional: true, default: false}
  evaluate:
    model: {position: 1}
    data: {position: 2}
    split: {optional: true, default: null}
    baseline: {optional: true, default: null}
    report: {optional: true, default: null}
    force: {optional: true, default: false}
    feature_cache: {optional: true, default: null}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
  export:
    model: {position: 1}
    out: {optional: true, default: null}
    force: {optional: true, default: false}
    format: {optional: true, default: onnx}
    precision: {optional: true, default: fp32}
    resize_inside: {optional: true, default: false}
    data: {optional: true, default: null}
  history:
    model: {position: 1}
  import_classifier:
    source: {position: 1}
    weights: {optional: true, default: null}
    names: {optional: true, default: null}
    data: {optional: true, default: null}
    feature_cache: {optional: true, default: null}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
  increment:
    model: {position: 1}
    data: {position: 2}
    method: {optional: true, default: null}
    replay:
      optional: true
      default: []
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
    preset: {optional: true}
  keep_exemplars:
    model: {position: 1}
    data: {position: 2}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
    preset: {optional: true}
  learn:
    data: {position: 1, optional: true, default: null}
    model: {optional: true, default: null}
    describe:
      optional: true
      default: []
    backbone: {optional: true, default: null}
    history: {optional: true, default: null}
    unlabelled: {optional: true, default: null}
    balance: {optional: true, default: null}
    feature_cache: {optional: true, default: null}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
  load:
    model: {position: 1}
    feature_cache: {optional: true, default: null}
    device: {optional: true}
    precision: {optional: true}
  merge:
    models: {position: 1}
    out: {optional: true, default: null}
    force: {optional: true, default: false}
  new:
    backbone: {position: 1, optional: true, default: best}
    history: {optional: true, default: true}
    feature_cache: {optional: true, default: null}
    device: {optional: true}
    precision: {optional: true}
    settings: {optional: true}
  sample:
    model: {position: 1}
    gan: {position: 2}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
    preset: {optional: true}
  seal:
    model: {position: 1}
    out: {optional: true, default: null}
    force: {optional: true, default: false}
  slda_stream:
    data: {position: 1}
    model: {optional: true, default: null}
    head: {optional: true, default: null}
    eval_data: {optional: true, default: null}
    feature_cache: {optional: true, default: null}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
    preset: {optional: true}
  train_base:
    data: {position: 1}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
    preset: {optional: true}
  train_gan:
    data: {position: 1}
    guide: {optional: true, default: null}
    classes: {optional: true}
    class_order: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    holdout: {optional: true}
    data_root: {optional: true}
    skip_bad: {optional: true}
    names: {optional: true}
    device: {optional: true}
    precision: {optional: true}
    out: {optional: true}
    force: {optional: true}
    settings: {optional: true}
    seed: {optional: true}
    resume: {optional: true}
    checkpoint_every: {optional: true}
    preset: {optional: true}
  undo:
    model: {position: 1}
    step: {optional: true, default: null}
    relabel_as: {optional: true, default: null}
    data: {optional: true, default: null}
    feature_cache: {optional: true, default: null}
    device: {optional: true}
    precision: {optional: true}
    names: {optional: true}
    label_from: {optional: true}
    path_column: {optional: true}
    label_column: {optional: true}
    per_class: {optional: true}
    data_root: {optional: true}
    out: {optional: true}
    force: {optional: true}
names:
  settings:
    train-base: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, green, head_lr,
      image_size, jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range,
      rotations, selection, shift, weight_decay]
    train-gan: [average, batch_size, clip, critic_lr, critic_steps, epochs, fit, guidance, image_size,
      latent, lipschitz, lr, penalty, pixel_range, r1, steps, width]
    sample: [draws, strict, theta, top_k, validation]
    increment --method anchor: [batch_size, calibration, decay, distillation, epochs, flip, frozen,
      head_lr, jitter, lr, memory, milestones, min_steps, optimizer, selection, shift, train_from,
      weight_decay]
    increment --method wu: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
      lambda, lr, memory, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    increment --method finetune: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
      lr, memory, milestones, min_steps, optimizer, selection, shift, weight_decay]
    increment --method lwf: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
      lambda, lr, memory, milestones, min_steps, optimizer, selection, shift, temperature, weight_decay]
    increment --method icarl: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
      lr, memory, milestones, min_steps, optimizer, selection, shift, weight_decay]
    increment --method end-to-end: [balanced_epochs, balanced_rate, batch_size, calibration, decay,
      epochs, flip, frozen, head_lr, jitter, lr, memory, milestones, min_steps, noise, optimizer,
      selection, shift, temperature, weight_decay]
    increment --method gem: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
      lr, margin, memory, milestones, min_steps, optimizer, selection, shift, weight_decay]
    increment --method offline: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
      lr, memory, milestones, min_steps, optimizer, selection, shift, weight_decay]
    slda-stream --head slda: [backbone, base_classes, calibration, covariance, epsilon, eval_every,
      fit, image_size, inherit, mirror, ordering, pixel_range, shrinkage]
    slda-stream --head ncm: [backbone, base_classes, calibration, eval_every, fit, image_size, inherit,
      mirror, ordering, pixel_range]
    slda-stream --head sqda: [backbone, base_classes, calibration, epsilon, eval_every, fit, image_size,
      inherit, mirror, ordering, pixel_range, pooling]
    slda-stream --head exstream: [backbone, base_classes, calibration, eval_every, fit, image_size,
      inherit, lr, mirror, ordering, pixel_range, prototypes]
    slda-stream --head finetune: [backbone, backbone_lr, base_classes, calibration, eval_every, fit,
      image_size, inherit, layers, lr, mirror, ordering, pixel_range]
    slda-stream --head offline: [backbone, base_classes, calibration, eval_every, fit, image_size,
      inherit, mirror, ordering, penalty, pixel_range]
  choices:
    --backbone: [best, fast, green, 'hf:OWNER/NAME', resnet18, resnet32, resnet34, 'timm:NAME', wide,
      wider]
    --preset: [fast, paper, quick, smoke]
    --precision: [auto, bf16, fp16, fp32]
    --loss: [green, sigmoid, softmax]
    --selection: [green, herding, random]
    --lipschitz: [clip, penalty, r1]
    --method: [anchor, end-to-end, finetune, gem, icarl, lwf, offline, wu]
    --head: [cosine, exstream, finetune, ncm, offline, slda, sqda]
    --covariance: [exact, fixed, plastic]
    --shrinkage: [gcv, oas]
    --ordering: [class-iid, class-instance, iid, instance]
    --layers: [all, output]
  an experiment's file:
    top level: [base, class_order, data, gan, holdout, label_column, label_from, methods, name, parts,
      path_column, per_class, preset, sample, seeds, settings, split, steps, test_data]
    settings: [backbone, backbone_lr, balanced_epochs, balanced_rate, base_classes, batch_size, covariance,
      decay, distillation, epochs, epsilon, eval_every, fit, flip, frozen, head_lr, image_size, inherit,
      jitter, lambda, layers, lr, margin, memory, milestones, min_steps, mirror, noise, optimizer,
      ordering, penalty, pixel_range, pooling, prototypes, replay_labels, selection, shift, shrinkage,
      temperature, train_from, validation, weight_decay]
    a method: [backbone, base, batch_size, beta, decay, epochs, fit, flip, frozen, gan, head, head_lr,
      image_size, jitter, lambda, lr, memory, method, milestones, min_steps, mirror, optimizer, pixel_range,
      replay, replay_labels, sample, selection, shift, sweep, temperature, validation, weight_decay,
      wu]
    a head: [backbone, base, base_classes, beta, covariance, epsilon, eval_every, fit, gan, head,
      image_size, inherit, method, mirror, ordering, pixel_range, replay, sample, shrinkage, slda,
      sweep]
json output:
  slda-stream:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [curve, images, seconds]
    '[].metrics.curve[]': [classes, count, new_top1, old_top1, samples, step_top1, task_top1, top1,
      top5]
  train-base:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [at_chance, images, losses, seconds]
  train-gan:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [distances, images, seconds]
  sample:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [draws, empty, kept, pass_rate, passed, seconds, starved]
    '[].metrics.passed': ['*']
    '[].metrics.kept': ['*']
  increment:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [at_chance, guided_replay, images, lambda, lambda_search, losses, replay_labels,
      seconds, trained]
    '[].metrics.lambda_search[]': [accuracy, lambda]
  calibrate-beta:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [at_chance, beta, beta_curve, images, lambda, lambda_search, losses, seconds, trained]
    '[].metrics.lambda_search[]': [accuracy, lambda]
    '[].metrics.beta_curve[]': [accuracy, beta]
  merge:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [models, seconds]
  classes:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [at_chance, lambda, lambda_search, seconds, trained]
    '[].metrics.lambda_search[]': [accuracy, lambda]
  keep-exemplars:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [at_chance, images, lambda, lambda_search, seconds, trained]
    '[].metrics.lambda_search[]': [accuracy, lambda]
  learn:
    '[]': [classes, health, kind, metrics, path]
    '[].metrics': [described, images, losses, seconds, trained]
    '[].health': [endangered_classes, suspect_labels, weak_classes]
    '[].health.weak_classes[]': [images, label, looks_like, too_few]
    '[].health.endangered_classes[]': [by, label, margin]
  undo:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [seconds]
  history:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [seconds]
  import:
    '[]': [classes, kind, metrics, path]
    '[].metrics': [images, logit_error, seconds, top1]
  eval --model continued --data photos:
    .: [confusions, count, ece, mistakes, new_top1, old_top1, per_class, skipped, split, step_top1,
      task_top1, top1, top5, unknown_classes, worst_classes]
    per_class: ['*']
  eval --model continued --data mislabelled.csv --skip-bad --baseline timm:
    .: [baseline, confusions, count, ece, mistakes, new_top1, old_top1, per_class, skipped, split,
      step_top1, task_top1, top1, top5, unknown_classes, worst_classes]
    per_class: ['*']
    worst_classes[]: [count, label, top1]
    confusions[]: [count, label, predicted]
    skipped[]: [cause, path]
    baseline: [broken, count, gained, per_class, removed_classes, top1_after, top1_before]
    baseline.per_class: ['*']
    baseline.per_class.*: [after, before, broken, gained]
    mistakes[]: [confidence, label, path, predicted]
  predict --model continued photos/red/0.png:
    .: [confidence, familiarity, label, path, rejected, top]
    top[]: [confidence, label]
  predict --model continued photos/red/0.png --threshold 9:
    .: [confidence, familiarity, label, path, rejected, top]
    top[]: [confidence, label]
  classes --model continued:
    .: [classes, step]
    step: ['*']
  audit wide:
    .: [findings, flagged, kind, memorisation]
    findings[]: [classes, kind, message]
  audit gan --data many-photos --unseen unseen-photos --draws 20:
    .: [findings, flagged, kind, memorisation]
    memorisation: [auroc, held_out, picture, samples, training_images]
    memorisation.samples: [copy_share, count, distances, median_distance, smallest_distance]
    memorisation.held_out: [copy_share, count, distances, median_distance, smallest_distance]
manifests:
  slda:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [covariance, epsilon, name, shrinkage]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  ncm:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [name]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, eval_every, head, inherit, ordering]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  sqda:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [epsilon, name, pooling]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, epsilon, eval_every, head, inherit, ordering, pooling]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  exstream:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [lr, name, prototypes]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, eval_every, head, inherit, lr, ordering, prototypes]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  finetune:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [backbone_lr, layers, lr, name]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone_lr, base_classes, calibration, eval_every, head, inherit, layers, lr, ordering]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  offline:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [name, penalty]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, eval_every, head, inherit, ordering, penalty]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  plastic:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [covariance, epsilon, name, shrinkage]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  fixed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [covariance, epsilon, name, shrinkage]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  uncalibrated:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [covariance, epsilon, name, shrinkage]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  linear:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [name]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [at_chance, images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  timm:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  hf:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, width]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  clip:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, width]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  timm-classifier:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [at_chance, images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, head.safetensors, statistics.safetensors]
  hf-classifier:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, head.safetensors, statistics.safetensors]
  wide:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  unflipped:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, head.safetensors, statistics.safetensors]
  sigmoid:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  probed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [anchor.safetensors, backbone.safetensors, head.safetensors, statistics.safetensors]
  gan:
    .: [checksum, class_order, classes, counted, data, device, edited, files, fingerprints, format,
      format_version, former_names, guided, held_by_clip, holdout, holdouts, holds_real_images, keeps_history,
      kind, label_column, label_from, lowered_holdouts, metrics, parents, path_column, precision,
      preset, request, seed, settings, skipped, sound_scatter, sources, split_columns_read, stage,
      undone, versions]
    settings: [average, batch_size, clip, critic_lr, critic_steps, epochs, fit, guidance, image_size,
      latent, lipschitz, lr, penalty, pixel_range, r1, steps, width]
    metrics: [distances, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [generator.safetensors, samples.png]
  guided:
    .: [checksum, class_order, classes, counted, data, device, edited, files, fingerprints, format,
      format_version, former_names, guided, held_by_clip, holdout, holdouts, holds_real_images, keeps_history,
      kind, label_column, label_from, lowered_holdouts, metrics, parents, path_column, precision,
      preset, request, seed, settings, skipped, sound_scatter, sources, split_columns_read, stage,
      undone, versions]
    settings: [average, batch_size, clip, critic_lr, critic_steps, epochs, fit, guidance, image_size,
      latent, lipschitz, lr, penalty, pixel_range, r1, steps, width]
    metrics: [distances, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [generator.safetensors, samples.png]
  replay:
    .: [checksum, classes, device, files, format, format_version, guided, holds_real_images, kind,
      metrics, parents, precision, preset, request, seed, settings, stage, versions]
    settings: [draws, fit, pixel_range, strict, theta, top_k, validation]
    metrics: [draws, empty, kept, pass_rate, passed, seconds, starved]
    metrics.passed: ['*']
    metrics.kept: ['*']
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [replay.safetensors, samples.png, validation.safetensors]
  guided-replay:
    .: [checksum, classes, device, files, format, format_version, guided, holds_real_images, kind,
      metrics, parents, precision, preset, request, seed, settings, stage, versions]
    settings: [draws, fit, pixel_range, strict, theta, top_k, validation]
    metrics: [draws, empty, kept, pass_rate, passed, seconds, starved]
    metrics.passed: ['*']
    metrics.kept: ['*']
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [replay.safetensors, samples.png, validation.safetensors]
  biased:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [at_chance, images, lambda, lambda_search, losses, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors,
      validation.safetensors]
  calibrated:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [at_chance, beta, beta_curve, images, lambda, lambda_search, losses, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    metrics.beta_curve[]: [accuracy, beta]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors,
      validation.safetensors]
  searched:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [images, lambda, lambda_search, losses, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors,
      validation.safetensors]
  replayed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [images, lambda, lambda_search, losses, replay_labels, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, statistics.safetensors, validation.safetensors]
  guided-replayed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [guided_replay, images, lambda, lambda_search, losses, replay_labels, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, statistics.safetensors, validation.safetensors]
  icarl:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lr, memory,
      method, milestones, min_steps, optimizer, selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  fine-tuned:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lr, memory,
      method, milestones, min_steps, optimizer, selection, shift, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  lwf:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, selection, shift, temperature, weight_decay]
    metrics: [images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  end-to-end:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [balanced_epochs, balanced_rate, batch_size, calibration, decay, epochs, flip, frozen,
      head_lr, jitter, lr, memory, method, milestones, min_steps, noise, optimizer, selection, shift,
      temperature, weight_decay]
    metrics: [at_chance, images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  gem:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lr, margin,
      memory, method, milestones, min_steps, optimizer, selection, shift, weight_decay]
    metrics: [at_chance, images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  retrained:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lr, memory,
      method, milestones, min_steps, optimizer, selection, shift, weight_decay]
    metrics: [at_chance, images, losses, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [anchor.safetensors, backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  anchored:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [images, losses, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  measured:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [images, losses, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors]
  measured-vectors:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [name, width]
    head: [name, spread, sway]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [images, losses, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors]
  measured-hf:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [config, mirror, name, pooler, width]
    backbone.anchor.config: [apply_layernorm, architectures, attention_probs_dropout_prob, drop_path_rate,
      dtype, hidden_act, hidden_dropout_prob, hidden_size, image_size, initializer_range, intermediate_size,
      layer_norm_eps, layerscale_value, mlp_ratio, model_type, num_attention_heads, num_channels,
      num_hidden_layers, out_features, out_indices, patch_size, qkv_bias, reshape_hidden_states, stage_names,
      transformers_version, use_mask_token, use_swiglu_ffn]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [images, losses, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  measured-copy:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [beta, beta_curve, images, losses, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors]
  continued:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  frozen:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  frozen-anchor:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  mirrored:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  all-layers:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [backbone_lr, layers, lr, name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone_lr, base_classes, calibration, eval_every, head, inherit, layers, lr, ordering]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  held-out:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [curve, images, seconds]
    metrics.curve[]: [classes, count, new_top1, old_top1, samples, step_top1, task_top1, top1, top5]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  skipping:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    skipped[]: [cause, path]
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  cached:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  merged:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [models, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  renamed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    former_names: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [at_chance, lambda, lambda_search, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors,
      validation.safetensors]
  removed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [backbone, batch_size, calibration, decay, epochs, fit, flip, frozen, head_lr, image_size,
      jitter, loss, lr, memory, milestones, min_steps, mirror, optimizer, pixel_range, rotations,
      selection, shift, weight_decay]
    metrics: [seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [anchor.safetensors, backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors]
  removed-stream:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    former_names: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  removed-anchor:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors]
  new-memory:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [mirror, name, width]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter, lambda, lr,
      memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift, temperature,
      validation, weight_decay]
    metrics: [at_chance, images, lambda, lambda_search, seconds]
    metrics.lambda_search[]: [accuracy, lambda]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, statistics.safetensors,
      validation.safetensors]
  new-memory-anchor:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [images, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors]
  learnt:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-more:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-fast:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [fit, interpolation, mean, pixel_range, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-words:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    holdouts: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-vectors:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [name, width]
    head: [name]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-int8:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-on-stream:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size]
    head: [covariance, epsilon, name, shrinkage]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, records, temperature, threshold]
    confidence.records: [classes, expected_squared_gap, faded, gap, labels, probes, spread, squared_gap]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [base_classes, calibration, covariance, epsilon, eval_every, head, inherit, ordering,
      shrinkage]
    metrics: [images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  learnt-on-classifier:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [anchor, levels, mirror, name, plastic, width]
    backbone.anchor: [mirror, name, width]
    head: [name, spread, sway]
    preprocessing: [interpolation, mean, resize, size, std]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [batch_size, calibration, decay, distillation, epochs, flip, frozen, head_lr, jitter,
      lr, memory, method, milestones, min_steps, optimizer, selection, shift, train_from, weight_decay]
    metrics: [images, losses, seconds, trained]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, exemplars.safetensors, head.safetensors, history-1.safetensors,
      history.safetensors]
  no-history:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  undone:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    undone: ['*']
    settings: [head]
    metrics: [seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  relabelled:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  joined:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    former_names: ['*']
    settings: [head]
    metrics: [seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  merged-history:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [models, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  sealed:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, pooler, readouts, resolved, width]
    backbone.readouts[]: [block, source, weight]
    head: [name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors]
  imported:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size, num_classes]
    head: [balance, name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [fit, image_size, interpolation, mean, pixel_range, resize, std]
    metrics: [images, logit_error, seconds, top1]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    files: [backbone.safetensors, head.safetensors]
  imported-more:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [architecture, arguments, input_size, mirror, name, width]
    backbone.arguments: [depth, embed_dim, img_size, num_classes]
    head: [balance, name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
  imported-hf:
    .: [backbone, checksum, class_order, classes, confidence, counted, data, device, edited, extractor,
      files, fingerprints, format, format_version, former_names, head, held_by_clip, holdout, holdouts,
      holds_real_images, keeps_history, kind, label_column, label_from, lowered_holdouts, metrics,
      parameters, parents, path_column, precision, preprocessing, preset, request, seed, settings,
      skipped, sound_scatter, sources, split_columns_read, stage, step_records, steps, undone, versions]
    steps[]: [beta, classes, method]
    backbone: [config, mirror, name, output_layer, width]
    head: [balance, name]
    preprocessing: [interpolation, mean, resize, size, std]
    confidence: [images, temperature, threshold]
    extractor: [backbone, device, engine, precision, version]
    step_records[]: [date, described, images, marks, number, per_class, source, undoable]
    step_records[].per_class: ['*']
    holdouts: ['*']
    settings: [head]
    metrics: [described, images, seconds]
    versions: [cilkit, numpy, pillow, safetensors, timm, torch, torchvision, transformers]
    parents[]: [kind, sha256]
    files: [backbone.safetensors, head.safetensors, history-1.safetensors, history.safetensors]
results.json:
  .: [hardware, methods, protocol]
  protocol: [class_order, data, holdout, label_column, label_from, name, parts, path_column, per_class,
    preset, seeds, split, steps, test_data]
  methods: [slda, wu-gan]
  methods.wu-gan: [average, average_std, bytes, bytes_std, final, final_std, forgetting, forgetting_std,
    omega_all, omega_all_top5, paper, runs, seconds, seconds_std, setup, steps]
  methods.wu-gan.steps[]: [beta, beta_std, bytes, bytes_std, classes, classes_std, new_top1, new_top1_std,
    old_top1, old_top1_std, samples, task_top1, task_top1_std, top1, top1_std, top5, top5_std]
  methods.wu-gan.setup: [backbone, beta, device, first_epochs, head, image_size, later_epochs, method,
    mirror, parameters, precision, replay, settings]
  methods.wu-gan.setup.settings: [batch_size, calibration, decay, epochs, flip, frozen, head_lr, jitter,
    lambda, lr, memory, method, milestones, min_steps, optimizer, replay_labels, selection, shift,
    temperature, validation, weight_decay]
  methods.wu-gan.runs[]: [average, beta_curve, bytes, class_order, evaluation, final, forgetting,
    model, omega_all, omega_all_top5, replay, seconds, seed, stage_seconds, steps]
  methods.wu-gan.runs[].steps[]: [beta, bytes, classes, new_top1, old_top1, samples, task_top1, top1,
    top5]
  methods.wu-gan.runs[].beta_curve[]: [beta, test, validation]
  methods.wu-gan.runs[].stage_seconds: ['*']
  methods.slda: [average, average_std, bytes, bytes_std, final, final_std, forgetting, forgetting_std,
    omega_all, omega_all_top5, paper, runs, seconds, seconds_std, setup, steps]
  methods.slda.steps[]: [beta, beta_std, bytes, bytes_std, classes, classes_std, new_top1, new_top1_std,
    old_top1, old_top1_std, samples, task_top1, task_top1_std, top1, top1_std, top5, top5_std]
  methods.slda.setup: [backbone, beta, device, first_epochs, head, image_size, later_epochs, method,
    mirror, parameters, precision, replay, settings]
  methods.slda.setup.settings: [base_classes, calibration, covariance, epsilon, eval_every, head,
    inherit, ordering, shrinkage]
  methods.slda.runs[]: [average, beta_curve, bytes, class_order, evaluation, final, forgetting, model,
    omega_all, omega_all_top5, replay, seconds, seed, stage_seconds, steps]
  methods.slda.runs[].steps[]: [beta, bytes, classes, new_top1, old_top1, samples, task_top1, top1,
    top5]
  methods.slda.runs[].stage_seconds: ['*']
onnx:
  timm:
    export --json:
      .: [check, path]
    inputs:
      images: {position: 1, type: UINT8, shape: any x 32 x 32 x 3}
    outputs:
      probabilities: {position: 1, type: FLOAT, shape: any x 2}
      familiarity: {position: 2, type: FLOAT, shape: any}
      logits: {position: 3, type: FLOAT, shape: any x 2}
    metadata:
      .: [beta, classes, preprocessing, threshold]
      preprocessing: [interpolation, mean, resize, size, std]
  slda:
    export --json:
      .: [check, path]
    inputs:
      vectors: {position: 1, type: FLOAT, shape: any x 6}
    outputs:
      probabilities: {position: 1, type: FLOAT, shape: any x 4}
      familiarity: {position: 2, type: FLOAT, shape: any}
      logits: {position: 3, type: FLOAT, shape: any x 4}
    metadata:
      .: [beta, classes, preprocessing, threshold]
