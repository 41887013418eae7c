import { useEffect } from "react";
import { useProject } from "../live/store";
import { NewProjectDialog } from "../projects/NewProjectDialog";
import { ProjectSettingsDialog } from "../projects/ProjectSettingsDialog";
import { SettingsList } from "../settings/SettingsList";
import { NewTaskDialog } from "../tasks/NewTaskDialog";
import { TokensDialog } from "../tokens/TokensDialog";
import { Dialog, Modal } from "../ui/Dialog";
import { closeOverlay, useOverlay } from "./overlays";
import { Sidebar } from "./Sidebar";

export function OpenOverlay() {
  const overlay = useOverlay();
  const project = useProject(overlay && "project" in overlay ? overlay.project : undefined);
  useEffect(() => closeOverlay, []);
  switch (overlay?.type) {
    case "drawer":
      return (
        <Modal title="Menu" isDrawer onClose={closeOverlay}>
          <Sidebar />
        </Modal>
      );
    case "yard-settings":
      return (
        <Dialog title="Yard settings" onClose={closeOverlay}>
          <SettingsList />
        </Dialog>
      );
    case "tokens":
      return <TokensDialog />;
    case "new-project":
      return <NewProjectDialog />;
    case "new-task":
      return project && <NewTaskDialog project={project} />;
    case "project-settings":
      return project && <ProjectSettingsDialog project={project} />;
    default:
      return null;
  }
}
