"""Boxes around patches that look alike, for classes that no scene has shown."""

import numpy as np

_CLUSTER_COUNTS = (2, 3, 4, 6, 8, 12, 16, 24)
_FEWEST_PATCHES = 3
_BLUR = 0.7  # in patches. Without it, textures fall apart into specks that stand out more.


def segment_boxes(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (rows, columns, width) to boxes in patches, and how much each stands out, up to 1.

    Ward's method clusters the patches more and more finely. Each connected part is a candidate.
    """
    from scipy import ndimage
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    rows, columns, width = tokens.shape
    smooth = ndimage.gaussian_filter(tokens, (_BLUR, _BLUR, 0))
    flat = smooth.reshape(-1, width) - smooth.mean((0, 1))
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9
    cosines = flat @ flat.T
    tree = linkage(np.sqrt(squareform(2 - 2 * cosines, checks=False).clip(0)), "ward")
    scores: dict[tuple[int, ...], float] = {}
    for count in _CLUSTER_COUNTS:
        clusters = fcluster(tree, count, "maxclust").reshape(rows, columns)
        for cluster in np.unique(clusters):
            parts, _ = ndimage.label(clusters == cluster)
            for number, (down, across) in enumerate(ndimage.find_objects(parts), 1):
                box = (across.start, down.start, across.stop, down.stop)
                if box in scores or (parts == number).sum() < _FEWEST_PATCHES:
                    continue
                inside = ndimage.binary_fill_holes(parts == number)
                around = (ndimage.binary_dilation(inside) & ~inside).ravel()
                if around.any():
                    own = cosines[inside.ravel()]
                    contrast = own[:, inside.ravel()].mean() - own[:, around].mean()
                    borders = (box[0] == 0) + (box[1] == 0) + (box[2] == columns) + (box[3] == rows)
                    scores[box] = contrast * inside[down, across].mean() * (1 - borders / 4)
    return np.array(list(scores), float).reshape(-1, 4), np.clip(list(scores.values()), 0, 1)
