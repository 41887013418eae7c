import { Trash2 } from "lucide-react";
import { navigate } from "wouter/use-browser-location";
import { api, unwrap } from "../api/client";
import type { Project } from "../api/schema.gen";
import { SettingsList } from "../settings/SettingsList";
import { closeOverlay } from "../shell/overlays";
import { ConfirmButton } from "../ui/ConfirmButton";
import { Dialog } from "../ui/Dialog";
import { Form, type Submission } from "../ui/Form";
import { ProjectFields } from "./ProjectFields";
import { Variables } from "./Variables";

export function ProjectSettingsDialog({ project }: { project: Project }) {
  const params = { path: { project: project.id } };

  const save = async ({ field }: Submission) => {
    // Sending a repo makes the server reach it, which a mere rename should not depend on.
    const changed = (name: "name" | "repo" | "base_branch") =>
      field(name) === (project[name] ?? "") ? undefined : field(name);
    const body = { name: changed("name"), repo: changed("repo"), base_branch: changed("base_branch") };
    await unwrap(api.PATCH("/api/projects/{project}", { params, body }));
    closeOverlay();
  };

  const remove = async () => {
    await unwrap(api.DELETE("/api/projects/{project}", { params }));
    closeOverlay();
    navigate("/");
  };

  return (
    <Dialog title="Project settings" onClose={closeOverlay}>
      <Form submitLabel="Save project" onSubmit={save}>
        <ProjectFields project={project} />
      </Form>
      <section className="stack">
        <h3>Secret variables</h3>
        <Variables project={project} />
      </section>
      <section className="stack">
        <h3>Settings for this project</h3>
        <SettingsList project={project.id} />
      </section>
      <section>
        <ConfirmButton
          icon={<Trash2 />}
          label="Delete project"
          question={`Delete ${project.name}?`}
          consequence="Its Captain and its tasks leave the yard for good. Its repo, its branches and its tasks' folders are kept."
          onConfirm={remove}
        />
      </section>
    </Dialog>
  );
}
