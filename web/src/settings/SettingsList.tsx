import "./settings.css";
import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { api, unwrap } from "../api/client";
import { queryClient } from "../api/queryClient";
import type { Setting, SettingSource } from "../api/schema.gen";
import { ErrorNote } from "../ui/Note";
import { withCode } from "../ui/withCode";
import { useSettings } from "./useSettings";

const SOURCES: Record<SettingSource, string> = {
  project: "Saved for this project",
  saved: "Saved for the yard",
  environment: "From the environment",
  default: "Default",
};

export function SettingsList({ project }: { project?: string }) {
  const { data: settings, error, refetch } = useSettings(project);
  return (
    <div className="stack">
      <p className="hint">A change applies from the next turn.</p>
      <ErrorNote error={error} onRetry={refetch} />
      {settings
        ?.filter((setting) => !project || setting.per_project)
        .map((setting) => (
          <SettingRow key={setting.key} setting={setting} project={project} />
        ))}
    </div>
  );
}

function SettingRow({ setting, project }: { setting: Setting; project?: string }) {
  const id = useId();
  const [edit, setEdit] = useState<string>();
  const save = useMutation({
    mutationFn: (value: string | null) =>
      unwrap(api.PUT("/api/settings/{key}", { params: { path: { key: setting.key } }, body: { value, project } })),
    onSuccess: async () => {
      await queryClient.invalidateQueries({ queryKey: ["settings"] });
      setEdit(undefined);
    },
  });
  const isSavedHere = setting.source === (project ? "project" : "saved");
  return (
    <form
      className="setting"
      aria-label={setting.key}
      onSubmit={(event) => {
        event.preventDefault();
        if (edit !== undefined) save.mutate(edit.trim() || null);
      }}
    >
      <div>
        <label htmlFor={id}>{setting.key}</label>
        <p className="hint">{withCode(setting.description)}</p>
      </div>
      <div>
        <input
          id={id}
          className="input"
          value={edit ?? setting.value ?? ""}
          placeholder="Not set"
          autoComplete="off"
          spellCheck={false}
          onChange={(event) => setEdit(event.target.value)}
        />
        <div className="hint spread">
          {SOURCES[setting.source]}
          {edit !== undefined && (
            <button type="submit" className="link-button" disabled={save.isPending}>
              Save
            </button>
          )}
          {edit === undefined && isSavedHere && (
            <button type="button" className="link-button" onClick={() => save.mutate(null)}>
              Reset
            </button>
          )}
        </div>
      </div>
      <ErrorNote error={save.error} />
    </form>
  );
}
