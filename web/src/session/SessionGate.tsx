import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, SESSION_KEY, unwrap } from "../api/client";
import { ErrorNote } from "../ui/Note";
import { SignIn } from "./SignIn";

export function SessionGate({ children }: { children: ReactNode }) {
  const { data: session, failureReason } = useQuery({
    queryKey: SESSION_KEY,
    queryFn: () => unwrap(api.GET("/api/session")),
    // A link may have signed this browser in from another tab.
    refetchOnWindowFocus: ({ state }) => !state.data?.signed_in && "always",
  });
  if (session?.signed_in) return children;
  return (
    <main className="centered">
      {session ? <SignIn hasPassword={session.has_password} /> : <ErrorNote error={failureReason} />}
    </main>
  );
}
