import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { api, unwrap } from "../api/client";
import type { Agent, Priority, Project } from "../api/schema.gen";
import { rememberChats } from "../live/chats";
import { useYard } from "../live/store";
import { useSettings } from "../settings/useSettings";
import { closeOverlay } from "../shell/overlays";
import { pathOf } from "../shell/paths";
import { Dialog } from "../ui/Dialog";
import { Form, SelectField, type Submission, TextAreaField, TextField } from "../ui/Form";

export function NewTaskDialog({ project }: { project: Project }) {
  const { demo } = useYard();
  const { data: settings } = useSettings(project.id);
  const setting = (key: string) => settings?.find((it) => it.key === key)?.value;
  const [agent, setAgent] = useState<Agent | "">("");
  const isShell = (agent || setting("agent")) === "shell";

  const start = async ({ field, header }: Submission) => {
    const body = {
      project: project.id,
      prompt: field("prompt"),
      title: field("title") || null,
      agent: agent || null,
      model: field("model") || null,
      priority: field("priority") as Priority,
    };
    const task = await unwrap(api.POST("/api/tasks", { params: { header }, body }));
    rememberChats([task]);
    closeOverlay();
    navigate(pathOf(task.id));
  };

  return (
    <Dialog title={`New task in ${project.name}`} onClose={closeOverlay}>
      <Form submitLabel="Start task" onSubmit={start} onCancel={closeOverlay}>
        <TextAreaField
          label="Prompt"
          name="prompt"
          rows={6}
          required
          data-autofocus
          hint={isShell ? "This runs as a shell script." : "The whole brief: the agent knows nothing else."}
        />
        <TextField label="Title" name="title" placeholder="Taken from the prompt" />
        <div className="field-row">
          <SelectField label="Agent" value={agent} onChange={(event) => setAgent(event.target.value as Agent | "")}>
            <option value="">Default{settings && ` (${setting("agent")})`}</option>
            <option>claude</option>
            <option>shell</option>
            {demo && <option>scripted</option>}
          </SelectField>
          <TextField label="Model" name="model" placeholder={setting("model") ?? "Default"} disabled={isShell} />
          <SelectField label="Priority" name="priority">
            <option value="normal">Normal</option>
            <option value="high">High</option>
          </SelectField>
        </div>
        <p className="hint">It runs on this computer, with no sandbox.</p>
      </Form>
    </Dialog>
  );
}
