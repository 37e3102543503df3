"""Carrying out one `RunSpec` in a clean process, here or on Dask, and noting what the run read.

1. The runner. A `Runner` takes the spec: the `WorkerPool` of this machine, or a `DaskRunner` with such a pool
   on each of its machines. Each `Worker` of a pool has a `Template` process, which has imported libraries and
   no user's code. The template forks a new process for each run of user code. Built-in agents on built-in
   families share one such process.
2. The run. There, `Performer.run` (run.py) asks the `Family` for the `EnvSource` of one instance, builds the
   `Task` on it, calls the agent, and plays the policy that it returns. Every view of the task enters its
   steps in one `Counter`. In a run of user code, a `ReadWatcher` (reads.py) notes each `Input` that is read.
   A `Command` (command.py) is an agent that starts a program, which finds the task through tasks/current.py.
3. The watch. The counter and the clock lie in the shared memory of `WorkerState`, and records, inputs and
   output are sent as they arise. So the `Worker` can enforce time limits, and still make a whole `Run` if the
   run's process was killed.

To add a runner, write a `Runner` (pool.py), and choose it in `execute` (sweeps/driver.py). Its option goes
there from cli/sweeps.py through `api.sweep`.
"""
