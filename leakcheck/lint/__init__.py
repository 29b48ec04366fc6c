"""From traces to findings: the rules, suppression, baselines, the cache and the workers."""
