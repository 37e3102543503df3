-- A sweep as format 1 stores it. Never edit this file: it stands for users' folders.
PRAGMA application_id = 1751413356;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE agents (label TEXT UNIQUE NOT NULL, fingerprint TEXT NOT NULL);
INSERT INTO "agents" VALUES('random','e93659a9d3d93971b40e3fb3021f2f26510eb3d85af0668acd84c4fca877196c');
INSERT INTO "agents" VALUES('mine.py:train','1388f9f2afb679842d2057d1bab2f4cdac750d9af65357134d88e57aa0d27e63');
CREATE TABLE runs (
    agent TEXT NOT NULL, size INTEGER NOT NULL, seed INTEGER NOT NULL, status TEXT NOT NULL,
    episodes INTEGER NOT NULL, steps INTEGER NOT NULL, seconds REAL NOT NULL,
    time_limit REAL, chance_episodes REAL, chance_steps REAL,
    diagnostics TEXT NOT NULL, options TEXT NOT NULL, regret_curve TEXT NOT NULL, error TEXT NOT NULL,
    PRIMARY KEY (agent, size, seed)
);
INSERT INTO "runs" VALUES('mine.py:train',2,0,'crashed',0,0,1.83640000000484526765e-05,NULL,4.0,8.0,'{}','{}','[]','ZeroDivisionError: division by zero');
INSERT INTO "runs" VALUES('random',3,0,'solved',15,45,1.96513840000000494789e-02,NULL,8.0,24.0,'{"new_attempts": 0.4666666666666667, "keys_right": 0.5833333333333334, "total_regret": 14.0}','{}','[[1, 1.0], [2, 2.0], [3, 3.0], [4, 4.0], [5, 5.0], [7, 7.0], [9, 9.0], [12, 12.0], [15, 14.0]]','');
INSERT INTO "runs" VALUES('mine.py:train',3,0,'crashed',0,0,1.94869999999847109961e-05,NULL,8.0,24.0,'{}','{}','[]','ZeroDivisionError: division by zero');
INSERT INTO "runs" VALUES('random',2,0,'solved',1,2,1.98612369999999760494e-02,NULL,4.0,8.0,'{"new_attempts": 1.0, "keys_right": 1.0, "total_regret": 0.0}','{}','[[1, 0.0]]','');
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "settings" VALUES('family','"needle"');
INSERT INTO "settings" VALUES('family_fingerprint','"3b740865b81e1e7c62c81934640dc86edf362b7cc18b14d228d9e453b61a5673"');
INSERT INTO "settings" VALUES('size_name','"depth"');
INSERT INTO "settings" VALUES('has_verdict','true');
INSERT INTO "settings" VALUES('bellman_bound','false');
INSERT INTO "settings" VALUES('budget','10000');
INSERT INTO "settings" VALUES('cost','"episodes"');
INSERT INTO "settings" VALUES('revision','1');
INSERT INTO "settings" VALUES('command','"hardrl sweep needle --agent random --agent mine.py:train --sizes 2,3 --seeds 1 --out out"');
INSERT INTO "settings" VALUES('versions','{"hardrl": "0.1.0", "numpy": "2.4.6", "numba": "0.68.1", "scipy": "1.17.1", "gymnasium": "1.4.0", "python": "3.11.7"}');
INSERT INTO "settings" VALUES('commands','["hardrl sweep needle --agent random --agent mine.py:train --sizes 2,3 --seeds 1 --out out"]');
COMMIT;
