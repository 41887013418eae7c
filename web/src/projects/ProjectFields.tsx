import type { Project } from "../api/schema.gen";
import { TextField } from "../ui/Form";

export function ProjectFields({ project }: { project?: Project }) {
  return (
    <>
      <TextField label="Name" name="name" defaultValue={project?.name} required data-autofocus />
      <TextField
        label="Repo"
        name="repo"
        defaultValue={project?.repo ?? ""}
        spellCheck={false}
        hint="An absolute path on the yard's computer, or a git URL. With none, tasks get an empty folder."
      />
      <TextField
        label="Base branch"
        name="base_branch"
        defaultValue={project?.base_branch ?? ""}
        spellCheck={false}
        placeholder="The repo's default"
      />
    </>
  );
}
