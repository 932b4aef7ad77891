"""Measures asking: task suites, the runner that plays them, and the report.

An `experiment` and its suite become jobs in `plan`. The `runner` hands each to `trial`, which solves it on a
`workbench`, grades it and stores it as `results`. `report` reads only those.
"""
