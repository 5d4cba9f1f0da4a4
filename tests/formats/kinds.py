"""Commands that write a tiny artifact of every kind, in the current folder.

They use the command line alone, so that an earlier release can run them too. A result is named
after its key, and a later command may build on it.
"""

import shutil
from pathlib import Path

import tiny_checkpoints
import torch
from PIL import Image
from support import blobs, paint, photo_tree, save_vectors, tiny_hf, tiny_timm

MORE_COLOURS = {
    "black": (20, 20, 20),
    "cyan": (30, 220, 220),
    "grey": (128, 128, 128),
    "purple": (200, 30, 200),
    "white": (235, 235, 235),
}

OLD = "--data photos --classes 0-1 --precision fp32"
NEW = "--data photos --classes 2-3 --precision fp32"
MORE = "--data more-photos --precision fp32"
LATER = "--data later-photos --precision fp32"
VECTORS = "--data vectors.npz --precision fp32"
BRIEF = "--config adam.yaml --epochs 6"
FROM_SCRATCH = f"train-base {OLD} {BRIEF} --image-size 16 --memory 8"
SMALL_GAN = f"train-gan {OLD} --config small-gan.yaml --preset smoke"
FEW_SAMPLES = "--model wide --top-k 2 --validation 1 --draws 200"

SINCE_FORMAT_2 = {
    # Every streaming head.
    "slda": f"slda-stream {VECTORS}",
    "ncm": f"slda-stream {VECTORS} --head ncm",
    "sqda": f"slda-stream {VECTORS} --head sqda",
    "exstream": f"slda-stream {VECTORS} --head exstream",
    "finetune": f"slda-stream {VECTORS} --head finetune",
    "offline": f"slda-stream {VECTORS} --head offline",
    "plastic": f"slda-stream {VECTORS} --covariance plastic --epsilon 1e-4",
    "fixed": f"slda-stream {VECTORS} --covariance fixed --base-classes 0-1",
    "uncalibrated": f"slda-stream {VECTORS} --calibration 0",
    # Every family of backbones. With the default preset, a classifier scores mirror images too.
    "linear": f"train-base {VECTORS} --memory 8 --epochs 40",
    "timm": f"slda-stream {OLD} --backbone timm:tiny",
    "hf": f"slda-stream {OLD} --backbone hf:tiny-dinov2",
    "clip": f"slda-stream {OLD} --backbone hf:tiny-clip",
    "timm-classifier": f"train-base {OLD} --backbone timm:tiny --epochs 2",
    "hf-classifier": f"train-base {OLD} --backbone hf:tiny-dinov2 --epochs 2",
    "wide": f"{FROM_SCRATCH} --backbone wide",
    "wider": f"{FROM_SCRATCH} --backbone wider",
    "resnet32": f"{FROM_SCRATCH} --backbone resnet32",
    "resnet18": f"{FROM_SCRATCH} --backbone resnet18",
    "resnet34": f"{FROM_SCRATCH} --backbone resnet34",
    "unflipped": f"train-base {OLD} --config no-flip.yaml --epochs 6 --image-size 16",
    "sigmoid": f"{FROM_SCRATCH} --loss sigmoid",
    "probed": f"train-base {MORE} {BRIEF} --image-size 16 --calibration 0.5",
    # Generated replay.
    "gan": SMALL_GAN,
    "guided": f"{SMALL_GAN} --guide wide",
    "replay": f"sample --gan gan {FEW_SAMPLES}",
    "guided-replay": f"sample --gan guided {FEW_SAMPLES}",
    # Every method. anchor trains only on a step of five classes or more.
    "biased": f"increment {NEW} {BRIEF} --model wide --method wu",
    "calibrated": "calibrate-beta --model biased --beta 0.7",
    "searched": f"increment {NEW} {BRIEF} --model wide --method wu --lambda 0.3,0.7",
    "replayed": f"increment {NEW} {BRIEF} --model wide --replay replay --memory 0",
    "guided-replayed": f"increment {NEW} {BRIEF} --model wide --replay guided-replay --memory 0",
    "icarl": f"increment {NEW} {BRIEF} --model wide --method icarl",
    "fine-tuned": f"increment {NEW} {BRIEF} --model wide --method finetune",
    "lwf": f"increment {NEW} {BRIEF} --model wide --method lwf",
    "end-to-end": f"increment {NEW} --config balanced.yaml --model wide --method end-to-end",
    "gem": f"increment {NEW} --epochs 2 --model wide --method gem",
    "retrained": f"increment {NEW} {BRIEF} --model wide --method offline",
    "anchored": f"increment {MORE} --config plastic.yaml --model wide --memory 0",
    "measured": f"increment {NEW} --model wide",
    "measured-vectors": f"increment {VECTORS} --model linear --method anchor",
    "measured-hf": f"increment {NEW} --model hf-classifier",
    "measured-copy": "calibrate-beta --model measured",
    # Streams that build on something, or record more.
    "continued": f"slda-stream {NEW} --model timm",
    "frozen": f"slda-stream {NEW} --model wide",
    "frozen-anchor": f"slda-stream {NEW} --model anchored",
    "mirrored": f"slda-stream {OLD} --backbone timm:tiny --config mirror.yaml",
    "all-layers": f"slda-stream {OLD} --backbone timm:tiny --head finetune --layers all",
    "held-out": f"slda-stream {OLD} --backbone timm:tiny --holdout 0.5 --eval-every 3",
    "skipping": "slda-stream --data damaged --backbone timm:tiny --skip-bad --precision fp32",
    "cached": f"slda-stream {NEW} --backbone timm:tiny --feature-cache features.cache",
    "merged": "merge timm cached",
    # Models that were changed without training.
    "renamed": "classes --model biased --rename green=vert",
    "removed": "classes --model wide --remove green",
    "removed-stream": "classes --model continued --remove green --rename red=rouge",
    "removed-anchor": "classes --model measured --remove green",
    "new-memory": "keep-exemplars --model biased --data photos --memory 4 --precision fp32",
    "new-memory-anchor": "keep-exemplars --model measured --data photos --memory 4",
}

SINCE_FORMAT_3 = {
    # learn, with its aliases, its words and what format 3 added.
    "learnt": f"learn {OLD} --describe cyan",
    "learnt-more": f"learn {NEW} --model learnt",
    "learnt-fast": f"learn {OLD} --backbone fast --fit pad --pixel-range 100-900",
    "learnt-words": "learn --describe red --describe green",
    "learnt-vectors": f"learn {VECTORS}",
    "learnt-int8": "learn --data photos --classes 0-1",
    # Histories, and what corrections leave behind.
    "learnt-on-stream": f"learn {NEW} --model timm",
    "learnt-on-classifier": f"learn {NEW} --model wide",
    "no-history": f"learn {OLD} --no-history",
    "undone": "undo --model learnt-more --step 1",
    "relabelled": "undo --model learnt-more --step 2 --class red --as green",
    "joined": "classes --model learnt-more --join yellow=green",
    "merged-history": "merge learnt relabelled",
    "sealed": "history --model learnt-more --seal",
    # Classifiers that were made elsewhere.
    "imported": "import timm:their-timm --data photos --class red --precision fp32",
    "imported-more": f"learn {MORE} --model imported --unlabelled photos --balance 0.1",
    "imported-hf": f"learn {NEW} --model hf:their-hf",
    # anchor on a network that learnt rotations, and with a settled network.
    "rotated": f"train-base {OLD} --config rotations.yaml --image-size 16 --memory 0",
    "rotated-anchor": f"increment {NEW} --model rotated",
    "unsettled": f"increment {MORE} --config plastic.yaml --model wide --memory 18",
    "settled": f"increment {LATER} --config plastic.yaml --model unsettled --memory 24",
    # A step whose classes share one scatter, a lone cut-out, and two corrections in a row.
    "large-step": "learn --data large-step.npz --precision fp32",
    "large-then-small": "learn --data small-step.npz --precision fp32 --model large-step",
    "cut-out": "learn --data catalogue --precision fp32 --model learnt",
    "three-steps": f"learn {MORE} --model learnt-more",
    "undone-middle": "undo --model three-steps --step 2",
    "undone-and-joined": "classes --model undone-middle --join cyan=green",
}

COMMANDS = SINCE_FORMAT_2 | SINCE_FORMAT_3

# These differ from `wide` in their network alone, and are slow to make and to build on.
LARGE_NETWORKS = ("wider", "resnet32", "resnet18", "resnet34")

ALIASES = {"best": "hf:tiny-best", "fast": "hf:tiny-fast"}

CONFIGS = {
    "adam.yaml": "{optimizer: adamw, lr: 0.01}",
    "no-flip.yaml": "{optimizer: adamw, lr: 0.01, flip: false}",
    "plastic.yaml": "{optimizer: adamw, lr: 0.01, epochs: 2, train_from: 2}",
    "balanced.yaml": "{optimizer: adamw, lr: 0.01, epochs: 2, balanced_epochs: 1}",
    "rotations.yaml": "{optimizer: adamw, lr: 0.01, epochs: 6, rotations: true}",
    "mirror.yaml": "{mirror: true}",
    "small-gan.yaml": "{width: 2, latent: 4, image_size: 8}",
}

EXPERIMENT = """\
data: photos
test_data: photos
steps: [2, 2]
preset: smoke
settings: {image_size: 16, optimizer: adamw, lr: 0.01}
gan: {width: 2, latent: 4, image_size: 8, steps: 2}
sample: {top_k: 2, validation: 1, draws: 50}
methods:
  wu-gan: {method: wu, replay: gan}
  slda: {backbone: wide}
"""


def write_inputs():
    """The images, vectors, backbones and settings that the commands name."""
    torch.manual_seed(0)
    photo_tree("photos", ["red", "green", "blue", "yellow"], count=4)
    Path("photos/blue").rename("photos/bleu é")
    for name, colour in MORE_COLOURS.items():
        for index in range(4):
            paint(Path(f"more-photos/{name}/{index}.png"), colour, [index, *colour], side=8)
            darker = [channel // 2 for channel in colour]
            paint(Path(f"later-photos/dark {name}/{index}.png"), darker, [index, *darker], side=8)
    cut_out = Image.new("RGB", (32, 32), "white")
    cut_out.paste((140, 70, 20), (6, 6, 26, 26))
    Path("catalogue/brown").mkdir(parents=True)
    cut_out.save("catalogue/brown/0.png")
    shutil.copytree("photos", "damaged")
    Path("damaged/red/broken.png").write_text("not an image")
    save_vectors("vectors.npz", *blobs(0, count=24))
    features, labels = blobs(0, classes=6, width=64, count=420)
    features = features.round().float()  # whole numbers compress well
    is_large = labels < 5
    is_large[:12] = False
    save_vectors("large-step.npz", features[is_large], labels[is_large])
    save_vectors("small-step.npz", features[:12], labels[:12])

    tiny_timm("tiny")
    for family in ("dinov2", "clip"):
        tiny_hf(family)
        Path("local").rename(f"tiny-{family}")
    tiny_checkpoints.siglip_with_tokenizer("tiny-best")
    tiny_checkpoints.dinov2("tiny-fast")
    tiny_checkpoints.timm_classifier("their-timm", ["cat", "dog", "red"])
    tiny_checkpoints.vit_classifier("their-hf")

    for name, text in CONFIGS.items():
        Path(name).write_text(text)
    Path("experiment.yaml").write_text(EXPERIMENT)
