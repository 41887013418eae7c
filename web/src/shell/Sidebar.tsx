import { useMutation } from "@tanstack/react-query";
import { KeyRound, LogOut, Settings } from "lucide-react";
import { api, noteSignedOut, unwrap } from "../api/client";
import { useYard } from "../live/store";
import { Tree } from "../tree/Tree";
import { IconButton } from "../ui/IconButton";
import { ErrorNote } from "../ui/Note";
import { PauseButton, ResumeButton, StopAllButton } from "./brake";
import { openOverlay } from "./overlays";

export function Sidebar() {
  const yard = useYard();
  const signOut = useMutation({ mutationFn: () => unwrap(api.DELETE("/api/session")), onSuccess: noteSignedOut });
  return (
    <aside className="sidebar">
      <header className="sidebar-header">
        <img src="/icon.svg" alt="" width={22} height={22} />
        <b title={`Version ${yard.version}`}>Yardarm</b>
        <IconButton icon={Settings} label="Yard settings" onClick={() => openOverlay({ type: "yard-settings" })} />
        <IconButton icon={KeyRound} label="API tokens" onClick={() => openOverlay({ type: "tokens" })} />
        <IconButton icon={LogOut} label="Sign out" onClick={() => signOut.mutate()} />
      </header>
      <ErrorNote error={signOut.error} />
      <Tree />
      <footer className="sidebar-footer">
        {yard.paused ? <ResumeButton label="Resume" /> : <PauseButton />}
        <StopAllButton />
      </footer>
    </aside>
  );
}
