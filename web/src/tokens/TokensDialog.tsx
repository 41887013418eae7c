import { useQuery } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { useState } from "react";
import { api, unwrap } from "../api/client";
import { queryClient } from "../api/queryClient";
import type { Token, TokenScope } from "../api/schema.gen";
import { useProject, useYard } from "../live/store";
import { closeOverlay } from "../shell/overlays";
import { ConfirmButton } from "../ui/ConfirmButton";
import { CopyField } from "../ui/CopyField";
import { Dialog } from "../ui/Dialog";
import { Form, SelectField, type Submission, TextField } from "../ui/Form";
import { ErrorNote, Note } from "../ui/Note";

const TOKENS_KEY = ["tokens"];
const SCOPES: Record<TokenScope, string> = { read: "Read", write: "Write" };

const readTokensAgain = () => void queryClient.invalidateQueries({ queryKey: TOKENS_KEY });

export function TokensDialog() {
  // The stream does not carry tokens, so each opening reads them.
  const tokens = useQuery({
    queryKey: TOKENS_KEY,
    queryFn: ({ signal }) => unwrap(api.GET("/api/tokens", { signal })),
    gcTime: 0,
  });
  // The value is kept only here, so that closing the dialog forgets it.
  const [created, setCreated] = useState<Token>();

  const revoke = async ({ id }: Token) => {
    await unwrap(api.DELETE("/api/tokens/{token}", { params: { path: { token: id } } }));
    setCreated((shown) => (shown?.id === id ? undefined : shown));
    readTokensAgain();
  };

  return (
    <Dialog title="API tokens" onClose={closeOverlay}>
      <div className="stack">
        <p className="hint">A token lets a program use the yard over REST, MCP or NATS.</p>
        <ErrorNote error={tokens.error} onRetry={tokens.refetch} />
        {tokens.data?.length === 0 && <p>There are no tokens.</p>}
        {tokens.data?.map((token) => (
          <TokenRow key={token.id} token={token} onRevoke={() => revoke(token)} />
        ))}
      </div>
      <section className="stack">
        <h3>New token</h3>
        {created?.token ? (
          <>
            <Note tone="warn" role="status" title={`Copy the value of ${created.name} now.`}>
              It is shown only this once.
            </Note>
            <CopyField label="Token value" value={created.token} />
            <div className="form-actions">
              <button type="button" className="button" onClick={() => setCreated(undefined)}>
                Done
              </button>
            </div>
          </>
        ) : (
          <NewTokenForm onCreated={setCreated} />
        )}
      </section>
    </Dialog>
  );
}

function TokenRow({ token, onRevoke }: { token: Token; onRevoke: () => Promise<unknown> }) {
  const project = useProject(token.project_id ?? undefined);
  const reach = token.project_id ? (project?.name ?? "A deleted project") : "All projects";
  return (
    <article className="spread" aria-label={token.name}>
      <div className="truncate">
        <b title={token.name}>{token.name}</b>
        <p className="hint truncate">
          {SCOPES[token.scope]} · {reach}
        </p>
      </div>
      <ConfirmButton
        icon={<Trash2 />}
        label="Revoke"
        question={`Revoke ${token.name}?`}
        consequence="Whatever uses it is refused at once. This cannot be undone."
        onConfirm={onRevoke}
      />
    </article>
  );
}

function NewTokenForm({ onCreated }: { onCreated: (token: Token) => void }) {
  const { projects } = useYard();
  const [scope, setScope] = useState<TokenScope>("read");

  const create = async ({ field, header }: Submission) => {
    const body = { name: field("name"), scope, project: field("project") || null };
    onCreated(await unwrap(api.POST("/api/tokens", { params: { header }, body })));
    readTokensAgain();
  };

  return (
    <Form submitLabel="Create token" onSubmit={create}>
      <div className="field-row">
        <TextField label="Name" name="name" placeholder="ci" spellCheck={false} required data-autofocus />
        <SelectField label="Scope" value={scope} onChange={(event) => setScope(event.target.value as TokenScope)}>
          <option value="read">{SCOPES.read}</option>
          <option value="write">{SCOPES.write}</option>
        </SelectField>
        <SelectField label="Project" name="project">
          <option value="">All projects</option>
          {projects.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </SelectField>
      </div>
      {scope === "write" ? (
        <Note tone="warn" role="status" title="A write token can run any command as you.">
          It can start tasks, and they run on this computer with no sandbox, whichever project they are in.
        </Note>
      ) : (
        <p className="hint">A read token can see projects, tasks, chats and events, and change nothing.</p>
      )}
    </Form>
  );
}
