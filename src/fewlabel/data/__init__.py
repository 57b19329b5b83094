"""From the user's folders to batches: pairing, labels, splits, the cache and sampling."""
