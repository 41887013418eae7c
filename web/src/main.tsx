import "@fontsource-variable/inter/wght.css";
import "./ui/theme.css";
import "./ui/controls.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queryClient";
import { SessionGate } from "./session/SessionGate";
import { Shell } from "./shell/Shell";

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <SessionGate>
        <Shell />
      </SessionGate>
    </QueryClientProvider>
  </StrictMode>,
);
