import { navigate } from "wouter/use-browser-location";
import { api, unwrap } from "../api/client";
import { rememberProject } from "../live/store";
import { closeOverlay } from "../shell/overlays";
import { pathOf } from "../shell/paths";
import { Dialog } from "../ui/Dialog";
import { Form, type Submission } from "../ui/Form";
import { ProjectFields } from "./ProjectFields";

async function create({ field, header }: Submission) {
  const body = { name: field("name"), repo: field("repo"), base_branch: field("base_branch") };
  const project = await unwrap(api.POST("/api/projects", { params: { header }, body }));
  rememberProject(project);
  closeOverlay();
  navigate(pathOf(project.id));
}

export function NewProjectDialog() {
  return (
    <Dialog title="New project" onClose={closeOverlay}>
      <Form submitLabel="Create project" onSubmit={create} onCancel={closeOverlay}>
        <ProjectFields />
      </Form>
    </Dialog>
  );
}
