"""Recognises running out of memory, which each library reports in its own way."""

from cilkit.errors import InputError

# torch has an exception class for the GPU's allocator alone, so the wording must tell.
_GPU_SIGNS = ("CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
_MAIN_MEMORY_SIGNS = (
    "DefaultCPUAllocator",  # torch
    "std::bad_alloc",  # C++, in torch and onnxruntime
    "Failed to allocate memory",  # onnxruntime
    "Cannot allocate memory",  # the system, as when a file is mapped
    "failed to map segment from shared object",  # a library does not fit under `ulimit -v`
    "can't start new thread",  # nor does a thread's stack
)

_GPU_MESSAGE = (
    "The GPU ran out of memory, so nothing was saved. Lower --batch-size or --image-size, "
    "stop other programs on the GPU, or use --device cpu."
)
_MAIN_MEMORY_MESSAGE = (
    "The computer ran out of memory, so nothing was saved. Use a smaller backbone, "
    "--batch-size or --image-size, or allow more memory (see `ulimit -v` and a container's limit)."
)


def explain(error: BaseException) -> str | None:
    """A message with the remedy if `error` comes from running out of memory, else None."""
    # Our own message may quote the user's text, so there only the error behind it counts.
    text = "" if isinstance(error, InputError) else str(error)
    if any(sign in text for sign in _GPU_SIGNS):
        return _GPU_MESSAGE
    if isinstance(error, MemoryError) or any(sign in text for sign in _MAIN_MEMORY_SIGNS):
        return _MAIN_MEMORY_MESSAGE
    if error.__cause__ is not None:  # it may be wrapped in another error
        return explain(error.__cause__)
    return None
