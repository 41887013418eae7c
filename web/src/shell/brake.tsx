import { OctagonX, Pause, Play } from "lucide-react";
import { api, unwrap } from "../api/client";
import { ActionButton } from "../ui/ActionButton";
import { ConfirmButton } from "../ui/ConfirmButton";

export const PauseButton = () => (
  <ActionButton action={() => unwrap(api.POST("/api/yard/pause"))} title="Start no more turns. Running turns finish.">
    <Pause /> Pause
  </ActionButton>
);

/** Resuming also lets blocked agents try again. */
export const ResumeButton = ({ label }: { label: string }) => (
  <ActionButton action={() => unwrap(api.POST("/api/yard/resume"))}>
    <Play /> {label}
  </ActionButton>
);

export const StopAllButton = () => (
  <ConfirmButton
    icon={<OctagonX />}
    label="Stop all"
    question="Stop every agent?"
    consequence="This pauses the yard and stops every running turn. Files and sessions are kept, and what is queued stays queued."
    onConfirm={() => unwrap(api.POST("/api/yard/stop"))}
  />
);
