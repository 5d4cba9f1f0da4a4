"""The everyday `Model`, in NumPy: it learns, predicts, undoes and saves. Start at model.py."""
