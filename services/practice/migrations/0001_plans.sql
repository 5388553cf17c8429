CREATE TABLE plans (
    id         text COLLATE "C" PRIMARY KEY,
    revision   bigint NOT NULL,
    teacher_id text NOT NULL,
    student_id text NOT NULL,
    items      jsonb NOT NULL,
    note       text,
    saved_at   timestamptz NOT NULL
);
CREATE INDEX plans_by_teacher ON plans (teacher_id, id);

CREATE TABLE rosters (
    student_id text PRIMARY KEY,
    plan_ids   text[] NOT NULL
);
