package team

import "github.com/fwlog/fwlog/internal/offsite/remote"

var EncryptDossier = encryptDossier

// Boards returns a connection with every right to the boards, as whoever runs the cluster has.
func (o *Office) Boards() *remote.Conn { return o.boards }
