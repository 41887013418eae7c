import { api, unwrap } from "../api/client";
import type { Project } from "../api/schema.gen";
import { ActionButton } from "../ui/ActionButton";
import { Form, type Submission, TextField } from "../ui/Form";

export function Variables({ project }: { project: Project }) {
  const set = (name: string, value: string | null) =>
    unwrap(
      api.PATCH("/api/projects/{project}", {
        params: { path: { project: project.id } },
        body: { env: { [name]: value } },
      }),
    );

  const add = async ({ field, form }: Submission) => {
    await set(field("variable").trim(), field("secret"));
    form.reset();
  };

  return (
    <>
      <p className="hint">
        The project's tasks get these in their environment. A value can be replaced, but never read back.
      </p>
      {project.variables.map((name) => (
        <div key={name} className="spread">
          <code className="truncate">{name}</code>
          <ActionButton action={() => set(name, null)}>
            Remove<span className="visually-hidden"> {name}</span>
          </ActionButton>
        </div>
      ))}
      <Form submitLabel="Set variable" tone="plain" onSubmit={add}>
        <div className="field-row">
          <TextField label="Variable" name="variable" placeholder="API_TOKEN" spellCheck={false} required />
          <TextField label="Value" name="secret" type="password" autoComplete="new-password" required />
        </div>
      </Form>
    </>
  );
}
