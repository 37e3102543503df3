"""Plan runs, execute them, and store them.

    planner → RunSpec → runner → Run → store → analysis → the planner again, or the report

1. The request. `make_request` (request.py) turns the family and each agent into a `Code`, and puts them in
   the `SweepConfig` that every worker gets. The driver never imports a user's file.
2. The check. `execute` (driver.py) has a worker load each agent and let it refuse a task. `KnownInputs`
   (resume.py) then compares what the stored runs read with what is there now.
3. The plan. The driver calls `Study.ask()` for a `RunSpec`: an agent, a size, a seed and perhaps a cap. The
   study asks its `Planner`, which is `GridPlanner` or `adaptive_planner`. A `RoundsPlanner` then repeats a
   grid's runs from a smaller budget, or gives planned agents runs in common, and adds random play where
   chance is not known.
4. The run. `hardrl.runners` turns the spec into a `Run`.
5. The record. The driver passes the `Run` through `KnownInputs.admit` to `Study.tell()`, whose `History`
   adds it to the `Store`.
6. The verdict. `as_case` (analysis/cases.py) turns runs into the arrays that `hardrl.growth` judges, for the
   planner and for `analyse` alike. `write_report` (report/files.py) draws the resulting `Analysis`.

To add a planner, write a `Planner` (planner.py), and yield it in `Study._stages`. An option that chooses it
goes from cli/sweeps.py through `api.sweep` and `SweepRequest` to `Design`.
"""
