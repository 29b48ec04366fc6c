"""From programs to findings: the rules, suppression, baselines, the cache and the workers."""
