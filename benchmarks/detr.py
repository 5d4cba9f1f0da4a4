"""facebook/detr-resnet-50, fine-tuned for a given time. It is the baseline of finding_baseline.py.

On one core, a minute is some 30 steps of the whole network, which teach it nothing. So the ResNet
and the encoder are frozen and read each view of a scene once, and the decoder and heads learn.
"""

import random
import time
from collections.abc import Sequence
from functools import cache

import torch
from PIL import Image, ImageOps
from torchvision.transforms.functional import normalize, to_tensor
from transformers import DetrForObjectDetection

from cilkit.api import Found, Scene

CHECKPOINT = "facebook/detr-resnet-50"
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_HEADS_RATE = 10  # times the decoder's

Memory = dict[str, torch.Tensor]  # what the decoder takes of a picture


class Detr:
    def __init__(self, classes: Sequence[str], side: int = 480, rate: float = 3e-4) -> None:
        torch.manual_seed(0)
        self.classes, self.side, self.rate = list(classes), side, rate
        self.network = DetrForObjectDetection.from_pretrained(CHECKPOINT).eval()
        # Each class starts as the mean of COCO's, and "no object" keeps its own row.
        head = self.network.class_labels_classifier
        for name in ("weight", "bias"):
            old = getattr(head, name).data
            rows = torch.stack([old[:-1].mean(0)] * len(classes) + [old[-1]])
            setattr(head, name, torch.nn.Parameter(rows))
        self.network.config.num_labels = len(classes)

    @torch.no_grad()
    def encode(self, scene: Scene, mirrored: bool = False) -> Memory:
        with Image.open(scene.photo) as stored:
            picture = ImageOps.exif_transpose(stored).convert("RGB")
        scale = self.side / min(picture.size)
        picture = picture.resize([round(side * scale) for side in picture.size])
        pixels = normalize(to_tensor(picture), _MEAN, _DEVIATION)[None]
        pixels = pixels.flip(3) if mirrored else pixels
        body = self.network.model
        features, mask = body.backbone(pixels, torch.ones_like(pixels[:, 0]))[-1]
        places = body.position_embedding(
            shape=features.shape, device=pixels.device, dtype=pixels.dtype, mask=mask
        )
        places, tokens = (
            x.flatten(2).transpose(1, 2) for x in (places, body.input_projection(features))
        )
        encoded = body.encoder(inputs_embeds=tokens, spatial_position_embeddings=places)
        return {
            "encoder_hidden_states": encoded.last_hidden_state,
            "spatial_position_embeddings": places,
        }

    def fine_tune(self, scenes: Sequence[Scene], seconds: float) -> int:
        """A scene a step, with AdamW at a rate that falls to 0. It returns the number of steps."""
        start = time.process_time()
        network = self.network
        body = [
            *network.model.decoder.parameters(),
            *network.model.query_position_embeddings.parameters(),
            *network.bbox_predictor.parameters(),
        ]
        head = list(network.class_labels_classifier.parameters())
        optimizer = torch.optim.AdamW([{"params": body}, {"params": head}], fused=True)
        memory_of = cache(self.encode)
        draw = random.Random(0)
        steps = 0
        while (left := 1 - (time.process_time() - start) / seconds) > 0:
            for group, factor in zip(optimizer.param_groups, (1, _HEADS_RATE), strict=True):
                group["lr"] = self.rate * factor * min(1, 2 * left)
            scene, mirrored = draw.choice(scenes), draw.random() < 0.5
            logits, boxes = self._decode(memory_of(scene, mirrored))
            target = [self._target(scene, mirrored)]
            loss, *_ = network.loss_function(logits, target, "cpu", boxes, network.config)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(body + head, 0.1)
            optimizer.step()
            steps += 1
        return steps

    @torch.no_grad()
    def find(self, memory: Memory, size: tuple[int, int]) -> list[Found]:
        logits, boxes = self._decode(memory)
        confidences, labels = logits[0].softmax(1)[:, :-1].max(1)
        centres, sides = boxes[0].chunk(2, 1)
        corners = torch.cat([centres - sides / 2, centres + sides / 2], 1) * torch.tensor(size * 2)
        rows = zip(labels.tolist(), confidences.tolist(), corners.tolist(), strict=True)
        return [Found(self.classes[label], sure, tuple(box)) for label, sure, box in rows]

    def _decode(self, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        network = self.network
        queries = network.model.query_position_embeddings.weight[None]
        states = network.model.decoder(
            inputs_embeds=torch.zeros_like(queries),
            object_queries_position_embeddings=queries,
            **memory,
        ).last_hidden_state
        return network.class_labels_classifier(states), network.bbox_predictor(states).sigmoid()

    def _target(self, scene: Scene, mirrored: bool) -> dict[str, torch.Tensor]:
        corners = torch.tensor([marked.box for marked in scene.objects]).reshape(-1, 4)
        first, last = (corners / torch.tensor(scene.size * 2)).chunk(2, 1)
        boxes = torch.cat([(first + last) / 2, last - first], 1)
        if mirrored:
            boxes[:, 0] = 1 - boxes[:, 0]
        labels = [self.classes.index(label) for label in scene.labels]
        return {"class_labels": torch.tensor(labels, dtype=torch.long), "boxes": boxes}
